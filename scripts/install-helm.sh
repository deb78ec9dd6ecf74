#!/usr/bin/env bash
# Install Helm into .tools/helm, for the tests that render the chart without a cluster.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -x .tools/helm/bin/helm ] ||
  micromamba create --yes --quiet --prefix "$PWD/.tools/helm" \
    --override-channels --channel conda-forge kubernetes-helm=4
