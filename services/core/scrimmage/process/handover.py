"""Give a command and open files to a process that was started early, on its standard input."""

import json
import os
import socket
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self


class Handover(NamedTuple):
    command: list[str]
    log: int
    notes: int
    """The process launcher's file. It stays locked while anyone has it, even on the way."""


@dataclass(frozen=True)
class Recipient:
    """A child that calls `receive`. It gets None if we end without having sent anything."""

    process: subprocess.Popen[bytes]
    channel: socket.socket

    @classmethod
    def start(
        cls,
        command: Sequence[str],
        environment: Mapping[str, str],
        output: int | None = None,
        new_session: bool = False,
    ) -> Self:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=new_session,
            )
        return cls(process, ours)

    def send(self, handover: Handover) -> bool:
        """False if the child has died."""
        with self.channel:
            try:
                socket.send_fds(self.channel, [b"\n"], [handover.log, handover.notes])
                self.channel.sendall(json.dumps(handover.command).encode())
            except ConnectionError:
                return False
        return True


def receive() -> Handover | None:
    """Waits. Afterwards standard input is empty, and the output and errors go to the log."""
    with socket.socket(fileno=os.dup(0)) as channel, channel.makefile("rb") as stream:
        _, files, _, _ = socket.recv_fds(channel, 1, 2)
        if not files:
            return None
        handover = Handover(json.load(stream), *files)
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    for descriptor in (1, 2):
        os.dup2(handover.log, descriptor)
    os.close(handover.log)
    return handover._replace(log=1)
