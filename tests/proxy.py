"""A reverse proxy on loopback. A subclass of `Relay` decides which requests fail, and how."""

import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream_seconds = 60

    def read_request(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        return self.command, self.path, body, dict(self.headers)

    def forward(self, *request):
        upstream = HTTPConnection(self.server.upstream, timeout=self.upstream_seconds)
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
        with suppress(OSError, HTTPException):  # the client has gone
            super().handle()


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, upstream, relay):
        super().__init__(("127.0.0.1", 0), relay)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://127.0.0.1:{self.server_port}"

    @contextmanager
    def serving(self):
        with self:
            threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()
