#!/usr/bin/env bash
# Make sure of a redis-server: the one on PATH, else conda-forge's or Debian's.
set -euo pipefail
cd "$(dirname "$0")/.."
if command -v redis-server >/dev/null; then
  exit 0
elif command -v micromamba >/dev/null; then
  micromamba create --quiet --yes --prefix "$PWD/.tools/redis" --channel conda-forge redis-server
elif command -v apt-get >/dev/null; then
  scripts/apt-install.sh redis-server
else
  echo "Install Redis, so that redis-server is on PATH." >&2
  exit 1
fi
