#!/usr/bin/env bash
# Install Debian packages, with sudo unless run as root.
set -euo pipefail
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
exec 9<"$0" && flock 9 # apt fails at once if another of our targets is using it
$sudo apt-get update -qq
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
