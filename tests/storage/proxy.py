"""A proxy in front of the real S3 server, to count its requests and to make it fail."""

import random
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

FAULTS = {"throttling": 0.5, "500s": 0.5, "lost answers": 0.3, "outage": 1.0}
"""With the share of requests that each one hits."""


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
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
        upstream = HTTPConnection(proxy.upstream, timeout=120)
        try:
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            content = reply.read()
        finally:
            upstream.close()
        if "lost answers" in hit:
            return None
        self.close_connection = False
        if reply.status == 412 and hit & {f"ignoring {name.lower()}" for name in self.headers}:
            return self.answer(200, b"", {"ETag": '"ignored"'})
        return self.answer(reply.status, content, dict(reply.getheaders()))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, content, headers=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | (headers or {})).items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(OSError, HTTPException):  # the client was killed
            super().handle()


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://127.0.0.1:{self.server_port}"
        self.faults, self.requests, self.chance = [], Counter(), random.Random(0)
        self.hits = Counter()

    @contextmanager
    def suffering(self, fault):
        self.faults.append(fault)
        try:
            yield
        finally:
            self.faults.remove(fault)


@contextmanager
def proxy_to(url):
    with Proxy(url) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
