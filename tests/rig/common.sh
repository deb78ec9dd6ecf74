# shellcheck shell=bash
# Sourced by tests/cluster/run.sh and tests/compose/run.sh. Leaves them at the repository's root,
# with the tools in $CACHE, an empty scratch folder in $RIG and a copy of the source in $RIG/source.
if [ "$(id -u)" != 0 ]; then
  exec sudo --preserve-env env PATH="$PATH" "$0" "$@"
fi
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
umask 022

export CACHE=${SCRIMMAGE_RIG_CACHE:-/var/cache/scrimmage-rig}
mkdir -p "$CACHE"
exec 9>"$CACHE/lock" && flock 9 # two Docker engines can't share one data folder
if [ -e "$CACHE/docker/discard" ]; then rm -rf "$CACHE/docker"; fi
tests/rig/prepare.sh

# Kept until the next run, for its logs. The sandbox's user may be unable to reach the repository.
export RIG=$CACHE/run
if [ -d "$RIG" ]; then
  mv "$RIG" "$CACHE/old-run-$$"
  rm -rf "$CACHE"/old-run-* >/dev/null 2>&1 9>&- & # a cluster's unpacked images can take minutes
fi
mkdir -p "$RIG/source"
tar --create --exclude __pycache__ --exclude 'deploy/images/offline/*' .dockerignore README.md \
  LICENSE NOTICE constraints.txt pyproject.toml docker-compose*.yml deploy scripts services |
  tar --extract --directory "$RIG/source"
chmod -R a+rX "$RIG/source"

offline=$RIG/source/deploy/images/offline
cp -al "$CACHE/wheels" "$offline/wheels"
mkdir "$offline/nltk_data" # left empty, the image lacks only the games that need word lists
if [ -d "${NLTK_DATA:-}" ]; then cp -RL "$NLTK_DATA/." "$offline/nltk_data"; fi
