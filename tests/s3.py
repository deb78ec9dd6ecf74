"""A real S3 server, SeaweedFS, on loopback."""

import json
import secrets
import sys
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import httpx
import tenacity

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import free_port, running
from scrimmage.storage import locate
from tests.support import require_tool, wait_for

BUCKET = "scrimmage"
# SeaweedFS doesn't watch its parent, as our own programs do.
TETHERED = (
    "import os, sys; from scrimmage.process.children import exit_with_parent; "
    "exit_with_parent(across_exec=True); os.execv(sys.argv[1], sys.argv[1:])"
)


@dataclass(frozen=True)
class S3Server:
    url: str
    secret: str

    def environment(self, url=None):
        """`url` is that of a proxy in front of the server."""
        return {
            "AWS_ENDPOINT_URL": url or self.url,
            "AWS_ACCESS_KEY_ID": "scrimmage",
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_REGION": "us-east-1",
        }

    def fresh(self):
        return locate(f"s3://{BUCKET}/{secrets.token_hex(6)}")


@contextmanager
def s3_server(host="127.0.0.1"):
    """SeaweedFS's filer has been seen to quit as it joins its master, so it gets a second start."""
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(ScrimmageError),
        stop=tenacity.stop_after_attempt(2),
        before_sleep=lambda state: warnings.warn(str(state.outcome.exception()), stacklevel=1),
        reraise=True,
    )
    with ExitStack() as stack:
        yield retrying(lambda: stack.enter_context(_seaweedfs(host)))


@contextmanager
def _seaweedfs(host):
    weed, secret, ports = require_tool("weed"), secrets.token_hex(16), set()
    listeners = [f"{part}.port" for part in ("s3", "filer", "master", "volume")]
    listeners += [f"{name}.grpc" for name in listeners]
    while len(ports) < len(listeners):
        ports.add(free_port())
    flags = dict(zip(listeners, ports, strict=True))
    with TemporaryDirectory(prefix="s3-") as name:
        folder = locate(name)
        keys = [{"accessKey": "scrimmage", "secretKey": secret}]
        user = {"name": "scrimmage", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        flags |= {"dir": folder, "s3.config": folder / "s3.json", "s3.port.iceberg": 0}
        flags |= {"s3.localSocket": folder / "s3.sock", "filer.localSocket": folder / "filer.sock"}
        flags |= dict.fromkeys(("ip", "ip.bind"), host)
        flags |= {"master.peers": "none", "master.telemetry": "false", "volume.max": 100}
        command = [sys.executable, "-c", TETHERED, weed, "server", "-s3"]
        command += [f"-{flag}={value}" for flag, value in flags.items()]
        with running("S3 server", command, folder / "weed.log") as child:
            url = f"http://{host}:{flags['s3.port']}"
            try:
                child.wait_until_healthy(f"{url}/status")
            except ScrimmageError as error:  # it quotes the log's end, which is only a stack trace
                raise ScrimmageError(f"SeaweedFS didn't start:\n{child.log.read_text()}") from error
            filer = f"http://{host}:{flags['filer.port']}"
            wait_for(lambda: httpx.post(f"{filer}/buckets/{BUCKET}/", trust_env=False).is_success)
            # After its first write, a new server holds writers up for about 15 s.
            for _ in range(2):
                page = {"file": b"x"}
                httpx.post(f"{filer}/buckets/{BUCKET}/up", files=page, timeout=90, trust_env=False)
            try:
                yield S3Server(url, secret)
            finally:
                child.process.kill()  # it takes ten seconds to stop in order
