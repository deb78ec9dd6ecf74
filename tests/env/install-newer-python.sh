#!/usr/bin/env bash
# Installs what the env's image holds on Python 3.12 or newer, which some of TextArena's games need.
set -euo pipefail
cd "$(dirname "$0")/../.."

venv=.tools/newer-python
inputs=$(cat pyproject.toml constraints.txt "tests/env/$(basename "$0")" <(pwd) | sha256sum)
[ "$(cat "$venv/installed" 2>/dev/null)" != "$inputs" ] || exit 0

find_python() {
  local python
  for python in python3.12 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12*/bin/python \
    "${PYTHON:-python3}" python3.13 .tools/python3.12/bin/python; do
    if "$python" -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then
      echo "$python" && return
    fi
  done
  command -v micromamba >/dev/null || {
    echo "Install Python 3.12, or micromamba to fetch it from conda-forge." >&2
    return 1
  }
  micromamba create --yes --quiet --prefix "$PWD/.tools/python3.12" \
    --override-channels --channel conda-forge python=3.12 >&2
  echo .tools/python3.12/bin/python
}

python=$(find_python)
"$python" -m venv --clear "$venv"
"$venv/bin/pip" install --quiet --no-compile --constraint constraints.txt --editable '.[env]' \
  hypothesis pokerkit pytest pytest-asyncio pytest-timeout
echo "$inputs" >"$venv/installed"
