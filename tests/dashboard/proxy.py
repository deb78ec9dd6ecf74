"""A reverse proxy in front of the service, which fails submissions as real ones do."""

from functools import partial

from tests.proxy import Relay, Server


class Faulty(Relay):
    def relay(self):
        proxy, request = self.server, self.read_request()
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


class Proxy(Server):
    def __init__(self, upstream):
        super().__init__(upstream, Faulty)
        self.fault = None
        """Of a submission: `lost`, `torn`, `504`, or `504 first`, before it is passed on."""
        self.hides_jobs = False
        """Whether the search for a submission fails too."""
        self.held = []
        """Each passes a held submission on, and gives the service's status first."""


def proxy_to(url):
    return Proxy(url).serving()
