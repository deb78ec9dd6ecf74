"""A reverse proxy in front of the service, which fails submissions as real ones do."""

import threading
from contextlib import contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = self.command, self.path, body, dict(self.headers)
        fault = proxy.fault if (self.command, self.path) == ("POST", "/v1/jobs") else None
        if proxy.hides_jobs and "idempotency_key" in self.path:
            return self.answer(502, b"Bad Gateway")
        if fault == "504 first":
            proxy.held.append(partial(self.forward, *request))
            return self.answer(504, b"Gateway Timeout")
        status, content, headers = self.forward(*request)
        if fault == "504":
            return self.answer(504, b"Gateway Timeout")
        self.close_connection = fault in ("lost", "torn")
        if fault != "lost":
            self.answer(status, content[:20] if fault == "torn" else content, headers)
        return None

    do_GET = do_POST = relay

    def forward(self, *request):
        upstream = HTTPConnection(self.server.upstream, timeout=60)
        try:
            upstream.request(*request)
            reply = upstream.getresponse()
            return reply.status, reply.read(), dict(reply.getheaders())
        finally:
            upstream.close()

    def answer(self, status, content, headers=None):
        self.send_response_only(status)
        for name, value in (headers or {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(OSError, HTTPException):  # the page has gone
            super().handle()


class Proxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Relay)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://127.0.0.1:{self.server_port}"
        self.fault = None
        """Of a submission: `lost`, `torn`, `504`, or `504 first`, before it is passed on."""
        self.hides_jobs = False
        """Whether the search for a submission fails too."""
        self.held = []
        """Each passes a held submission on, and gives the service's status first."""


@contextmanager
def proxy_to(url):
    with Proxy(url) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
