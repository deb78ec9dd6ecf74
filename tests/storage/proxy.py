"""A proxy in front of the real S3 server, to count its requests and to make it fail."""

import random
from collections import Counter
from contextlib import contextmanager

from tests.proxy import Relay, Server

FAULTS = {"throttling": 0.5, "500s": 0.5, "lost answers": 0.3, "outage": 1.0}
"""With the share of requests that each one hits."""


class Faulty(Relay):
    upstream_seconds = 120

    def relay(self):
        proxy, request = self.server, self.read_request()
        proxy.requests.update(["LIST" if "list-type" in self.path else self.command])
        hit = {fault for fault in [*proxy.faults] if proxy.chance.random() < FAULTS.get(fault, 1)}
        proxy.hits.update(hit)
        if f"denying {self.path.rpartition('/')[2]}" in hit:
            return self.answer(403, b"<Error><Code>InvalidObjectState</Code></Error>")
        if "throttling" in hit:
            return self.answer(503, b"<Error><Code>SlowDown</Code></Error>")
        if "500s" in hit:
            return self.answer(500, b"<Error><Code>InternalError</Code></Error>")
        self.close_connection = True
        if "outage" in hit:
            return None
        status, content, headers = self.forward(*request)
        if "lost answers" in hit:
            return None
        self.close_connection = False
        if status == 412 and hit & {f"ignoring {name.lower()}" for name in self.headers}:
            return self.answer(200, b"", {"ETag": '"ignored"'})
        return self.answer(status, content, headers)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, content, headers=None):
        headers = {"Content-Length": len(content)} | (headers or {})
        headers.pop("Transfer-Encoding", None)
        super().answer(status, content, headers)


class Proxy(Server):
    def __init__(self, upstream):
        super().__init__(upstream, Faulty)
        self.faults, self.requests, self.chance = [], Counter(), random.Random(0)
        self.hits = Counter()

    @contextmanager
    def suffering(self, fault):
        self.faults.append(fault)
        try:
            yield
        finally:
            self.faults.remove(fault)


def proxy_to(url):
    return Proxy(url).serving()
