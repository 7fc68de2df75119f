#!/usr/bin/env bash
# Installs what the tests need, builds, and runs them. Arguments go to pytest.
set -euo pipefail

# shellcheck source=examples/setup.sh
source "$(dirname "$0")/../examples/setup.sh"

install_packages libcmocka-dev g++ binutils git
use_python tests/requirements.txt
build "${MATRICXON_BUILD:=build}" -Dwerror=true -Dtests=enabled -Dcommand=true
meson test -C "$MATRICXON_BUILD" --print-errorlogs
pytest tests/oracle -ra "$@"
