"""A connection between rank 0 and a follower, over which each notices that the other has gone.

Collectives can't do that. NCCL waits out its timeout, neither backend tells a frozen process from
a slow one, and none is under way while episodes are played.
"""

import json
import socket
import threading
import time
from contextlib import suppress
from typing import Any

LINK_KEY = "scrimmage/link"
"""Where rank 0 listens, in torchrun's store."""
BEAT_SECONDS = 1.0
SILENCE_SECONDS = 60.0


class LinkLostError(Exception):
    """Its message ends a sentence about the other process."""


class Link:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(SILENCE_SECONDS)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection, self._lines = connection, connection.makefile("rb")
        self._lock = threading.RLock()  # a signal's handler sends too
        threading.Thread(target=self._beat, name="beats", daemon=True).start()

    def send(self, **message: object) -> None:
        """It is `receive` that finds a link lost."""
        with self._lock, suppress(OSError):
            self._connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> dict[str, Any]:
        try:
            while not (message := json.loads(self._lines.readline())):
                pass
        except TimeoutError:
            raise LinkLostError(
                f"has been silent for {SILENCE_SECONDS:.0f} s. It is frozen, or its machine has "
                "vanished."
            ) from None
        except (OSError, ValueError):
            raise LinkLostError(
                "was killed, as happens when its machine is short of memory or is taken away. If "
                "it was memory, lower training.token_budget, or choose a smaller model."
            ) from None
        return dict(message)

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            self.send()
