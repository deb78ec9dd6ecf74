"""All that one attempt says and saves."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from scrimmage.run_folder import AttemptFolder, RunFolder, write_atomically
from scrimmage.runs.ledger import STATE_FILE, Saved
from scrimmage.runs.mirror import Mirror
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.schema.events import Checkpointed, Event, Progress, Warned
from scrimmage.schema.results import Result, Transcript
from scrimmage.storage import BucketPath, Location
from scrimmage_trainer.errors import StopRequestedError, SupersededError
from scrimmage_trainer.storage.checkpoint import Checkpoint
from scrimmage_trainer.storage.claim import Claim, Write
from scrimmage_trainer.storage.run_state import RunState
from scrimmage_trainer.storage.snapshot import Files, Snapshot
from scrimmage_trainer.storage.writer import Writer

KEPT_TRANSCRIPT_FILES = 1000
PROGRESS_SECONDS = 2.0
REPEAT_WARNING_SECONDS = 600.0
SEND_EVENTS_SECONDS, SEND_LOGS_SECONDS = 1.0, 5.0
CLOSE_SECONDS = 120.0

logger = logging.getLogger(__name__)


class Attempt:
    """It writes events, logs and transcripts in `workdir`. A thread sends them on to a bucket."""

    def __init__(self, run: RunFolder, number: int) -> None:
        self.run = run
        self.folder = run.attempt(number)
        self.workdir = self.folder.workdir
        self.stop_requested = False
        self.listeners: list[Callable[[Event], None]] = []
        self.measured: dict[str, float] = {}
        """What the probes found, once they have passed."""
        self.writer = Writer()
        self._local = AttemptFolder(self.workdir, number)
        self._claim: Claim | None = None
        self._mirror: Mirror | None = None
        self._sender: threading.Thread | None = None
        self._superseded = False
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._last_time: dict[str, float] = {}
        self._transcript_files: deque[Location] = deque()

    @property
    def claim(self) -> Claim:
        if self._claim is None:
            raise SupersededError
        return self._claim

    def take_over(self) -> None:
        try:
            self._look_for_newer()
            self.check()
            self._claim = Claim(self.run, self.folder)
        except SupersededError:
            self._superseded = True
            raise
        if isinstance(self.folder.path, BucketPath):
            self._mirror = Mirror(self.folder.path)
            self._sender = threading.Thread(target=self._send, args=[self._mirror], daemon=True)
            self._sender.start()
        self._local.create()
        self.beat()

    def close(self) -> None:
        """Call last, for the bucket to get what is left."""
        self._closed.set()
        if self._sender:
            self._sender.join(CLOSE_SECONDS)
        if self._claim:
            self._claim.release()

    def check(self) -> None:
        """Raises if this attempt should go no further."""
        self.writer.check()
        if self.stop_requested:
            raise StopRequestedError
        if not self._mirror and self._due("newest", 1.0):
            self._look_for_newer()
        if self._superseded:
            raise SupersededError

    def is_superseded(self) -> bool:
        if not self._mirror:
            with suppress(OSError):
                self._look_for_newer()
        return self._superseded

    def beat(self) -> None:
        if self._due("heartbeat", 1.0):
            (self.workdir / self.folder.heartbeat.name).touch()

    def emit(self, event: Event) -> None:
        with self._lock:
            self._local.append(event)
        self.beat()
        for listener in self.listeners:
            listener(event)

    def progress(self, phase: str, done: int, total: int) -> None:
        if self._due(f"progress {phase}", PROGRESS_SECONDS) or done == total:
            self.emit(Progress(phase=phase, done=done, total=total))

    def warn(self, code: str, message: str) -> None:
        if self._due(f"warning {code}", REPEAT_WARNING_SECONDS):
            logger.warning("%s", message)
            self.emit(Warned(code=code, message=message))

    def save_transcripts(self, transcripts: list[Transcript]) -> None:
        first = transcripts[0]
        path = self._local.episodes / f"{first.step:07}-{first.stage}.jsonl"
        write_atomically(
            path, "".join(transcript.model_dump_json() + "\n" for transcript in transcripts)
        )
        if first.stage in ("rollout", "train"):
            self._transcript_files.append(path)
            if len(self._transcript_files) > KEPT_TRANSCRIPT_FILES:
                self._transcript_files.popleft().remove()

    def load_checkpoint(self) -> Checkpoint | None:
        saved = self.claim.checkpoint
        return Checkpoint.read(self.run, saved, self.folder.scratch) if saved else None

    def load_initial_checkpoint(self) -> Checkpoint:
        saved = Saved.of(self.run, self.run.initial_checkpoint.name)
        return Checkpoint.read(self.run, saved, self.folder.scratch)

    def save_checkpoint(
        self,
        state: RunState,
        snapshots: dict[int, Snapshot],
        save_optimizer: Write,
        seen: SeenPuzzles | None = None,
        tokenizer: Files | None = None,
        keep: bool = False,
    ) -> None:
        """The weights of `state.step` can be named from now on, and with `keep`, for good."""

        def write_weights(folder: Location) -> None:
            snapshots[state.step].write_for_users(folder, seen or SeenPuzzles(), tokenizer)

        def write(folder: Location) -> None:
            save_optimizer(folder)
            for step, snapshot in snapshots.items():
                (write_weights if step == state.step else snapshot.write)(
                    folder / f"adapter-{step}"
                )
            # Last, so that a download of the run, which has no ledger, still shows which are whole.
            (folder / STATE_FILE).put(state.model_dump_json().encode())
            if self._mirror:  # a step that a checkpoint holds must have its event
                self._mirror.send_events()

        kept = write_weights if keep else None
        self._commit(lambda: self.claim.save_checkpoint(state.step, write, kept))
        self.emit(Checkpointed(step=state.step))

    def deliver(
        self, best: Snapshot, result: Result, seen: SeenPuzzles, tokenizer: Files | None = None
    ) -> None:
        def write(staged: RunFolder) -> None:
            best.write_for_users(
                staged.adapter if best.is_adapter else staged.model, seen, tokenizer
            )

        self.deliver_result(result, write)

    def deliver_result(
        self, result: Result, write_weights: Callable[[RunFolder], None] | None = None
    ) -> None:
        self.writer.wait()

        def write(folder: Location) -> None:
            staged = RunFolder(folder)
            if write_weights:
                write_weights(staged)
            write_atomically(staged.result_file, f"{result.model_dump_json(indent=2)}\n")
            if self._mirror:
                self._mirror.send_all()

        self._commit(lambda: self.claim.deliver(write))

    def _commit(self, save: Callable[[], None]) -> None:
        try:
            self._look_for_newer()
            if self._superseded:
                raise SupersededError
            save()
        except SupersededError:
            self._superseded = True
            raise
        except FileNotFoundError:  # a newer attempt clears away what this one was writing
            self._look_for_newer()
            raise

    def _look_for_newer(self) -> None:
        if any(other.number > self.folder.number for other in self.run.attempts()):
            self._superseded = True

    def _send(self, mirror: Mirror) -> None:
        while not self._closed.wait(SEND_EVENTS_SECONDS) and not self._superseded:
            try:
                if self._due("logs", SEND_LOGS_SECONDS):
                    self._look_for_newer()
                    mirror.send_logs()
                mirror.send_events()
            except OSError as error:
                logger.warning("Events and logs are kept until the store is back. %s", error)
        if not self._superseded:
            with suppress(OSError):
                mirror.send_all()

    def _due(self, key: str, seconds: float) -> bool:
        now = time.monotonic()
        if key in self._last_time and now - self._last_time[key] < seconds:
            return False
        self._last_time[key] = now
        return True
