# shellcheck shell=bash
# Sourced by the scripts that start daemons.
[ "$(hostname)" = node1 ] && [ -n "${RIG:-}" ] || {
  echo "Run this only through sandbox.sh: outside it, it changes the machine's firewall." >&2
  exit 1
}
cd "$RIG" || exit

started=()
start() {
  "$@" >"$1.log" 2>&1 &
  started+=($!)
}

await() {
  for _ in $(seq 480); do
    "$@" >/dev/null 2>&1 && return
    for daemon in "${started[@]}"; do kill -0 "$daemon" || break 2; done
    sleep 0.25
  done
  echo "Gave up waiting for: $*" >&2
  tail -n 5 ./*.log >&2
  return 1
}
