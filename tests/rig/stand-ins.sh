#!/usr/bin/env bash
# Make images from Debian's packages, in place of the official ones that the sandbox can't pull.
set -euo pipefail

docker image inspect localhost/python:1 >/dev/null 2>&1 || docker import \
  --change 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$CACHE/base.tar" localhost/python:1

derive() {
  docker image inspect "localhost/$1:1" >/dev/null 2>&1 ||
    printf 'FROM localhost/python:1\n%s\n' "$2" |
    DOCKER_BUILDKIT=1 docker build --quiet --tag "localhost/$1:1" --file - "$CACHE/debian/usr/bin"
}
derive pause 'CMD ["sleep", "infinity"]'
derive redis 'RUN install -d -o 999 -g 999 /data
WORKDIR /data'
derive prometheus 'COPY prometheus /bin/
RUN install -d -o nobody /prometheus
USER nobody
ENTRYPOINT ["/bin/prometheus"]'
