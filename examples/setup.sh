# shellcheck shell=bash
# Sourced by the scripts that must work on a fresh Debian or Ubuntu machine. It moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

# Installs what every build needs, and any further packages that are named, if they are missing.
install_packages() {
    local package missing=() as_root=()
    local packages=(ca-certificates gcc libc6-dev meson ninja-build pkg-config python3-venv
        libjansson-dev libpcre2-dev libutf8proc-dev "$@")
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so these are assumed to be installed: ${packages[*]}" >&2
        return
    fi
    for package in "${packages[@]}"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -q
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${missing[@]}"
}

# Puts a Python with the packages of this requirements file first on PATH.
use_python() {
    local venv=$PWD/.cache/venv
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --requirement "$1"
    PATH=$venv/bin:$PATH
}

# Builds in a folder, with Meson options.
build() {
    if [[ -f $1/build.ninja ]]; then meson configure "$@"; else meson setup "$@"; fi
    meson compile -C "$1"
}
