#!/usr/bin/env bash
# Builds the library, gets a small model and prints its answer. Only the answer goes to stdout.
set -euo pipefail

usage='Usage: examples/quickstart.sh "PROMPT" [OPTIONS of matricxon run]'
case ${1:-} in
-h | --help) echo "$usage" && exit ;;
'') echo "$usage" >&2 && exit 2 ;;
esac

# shellcheck source=examples/setup.sh
source "$(dirname "$0")/setup.sh"
name=SmolLM2-360M-Instruct
model=.cache/models/$name-Q8_0.gguf

{
    # shellcheck disable=SC2119
    install_packages
    build build -Dcommand=true
    if [[ ! -f $model ]]; then
        use_python examples/requirements.txt
        echo "Getting $name (720 MB) from Hugging Face"
        python examples/convert.py "HuggingFaceTB/$name" "$model"
    fi
    echo "Running: build/examples/matricxon run -m $model"
} >&2 </dev/null

exec build/examples/matricxon run -m "$model" --temp 0 -n 512 "${@:2}" -- "$1"
