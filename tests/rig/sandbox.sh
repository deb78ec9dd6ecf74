#!/usr/bin/env bash
# Start daemons in private user, network, mount and pid namespaces, and run a client against them:
#   sandbox.sh DAEMONS COMMAND...
# DAEMONS is a script in this folder. Root inside is an unprivileged uid outside, so a kubelet or
# dockerd in there cannot change the host's kernel settings. COMMAND joins only the network, from
# which nothing outside is reachable. Everything ends with COMMAND.
# RIG: a scratch folder, and CACHE: what prepare.sh filled. Any user must be able to reach both.
set -euo pipefail
: "${RIG:?set RIG to a scratch folder}" "${CACHE:?set CACHE to the folder that prepare.sh filled}"
outside_uid=200000
daemons=$1 && shift
install -d -o $outside_uid -g $outside_uid "$RIG" "$CACHE/docker"
install "$(dirname "$0")"/{daemon-tools.sh,"$daemons"} "$RIG"

unshare --user --net --mount --pid --uts --ipc --fork --kill-child \
  bash -c 'sleep infinity & wait' 2>"$RIG/sandbox.log" &
holder=$!
trap 'kill -9 "${init:-$holder}" 2>/dev/null || true; wait "$holder" 2>/dev/null || true' EXIT
until init=$(pgrep -P "$holder"); do
  kill -0 "$holder" 2>/dev/null || { cat "$RIG/sandbox.log" >&2 && exit 1; }
  sleep 0.1
done
echo "0 $outside_uid 65536" >"/proc/$init/uid_map"
echo "0 $outside_uid 65536" >"/proc/$init/gid_map"

tools=$CACHE/conda/bin:$CACHE/debian/usr/bin:$CACHE/debian/usr/sbin
export KUBECONFIG=$RIG/kubeconfig DOCKER_HOST=unix://$RIG/docker.sock DOCKER_CONFIG=$RIG/docker-config
inside() {
  nsenter -t "$init" -U -n -m -p -u -i -S0 -G0 --wdns="$RIG" \
    env -i HOME="$RIG" RIG="$RIG" CACHE="$CACHE" PATH="$tools:/usr/sbin:/usr/bin:/sbin:/bin" \
    KUBECONFIG="$KUBECONFIG" DOCKER_HOST="$DOCKER_HOST" "$@"
}
inside bash -ec '
  mount -t proc proc /proc
  for folder in /run /var/lib /var/log /opt; do mount -t tmpfs tmpfs $folder; done
  mount --make-rshared /
  hostname node1
  ip link set lo up'
inside "$RIG/$daemons"

PATH=$tools:$PATH nsenter -t "$init" -n "$@"
