"""Play a dataset as a game of one move, whose puzzle is a row and whose rules are a grader."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from scrimmage.datasets.game import dataset_game
from scrimmage.datasets.index import FILE, TEST_FILE, RowIndex
from scrimmage.datasets.rows import Row
from scrimmage.errors import ScrimmageError
from scrimmage.graders import Grade, GraderError, Grading, OffScaleError
from scrimmage.runs.inputs import Inputs
from scrimmage.schema.env import GameCheck, Position, Split
from scrimmage.spec import JobSpec
from scrimmage.spec.dataset import REFERENCE_KEY
from scrimmage.spec.inputs import file_fields
from scrimmage.text import without_thinking
from scrimmage_trainer.clients.retries import Warn
from scrimmage_trainer.errors import UnscoredError

MAX_OFF_SCALE, MAX_OFF_SCALE_SHARE = 8, 0.05


class DatasetEnv:
    def __init__(
        self, spec: JobSpec, inputs: Inputs, scratch: Path, grading: Grading, warn: Warn
    ) -> None:
        self._spec = spec
        self._inputs = inputs
        self._scratch = scratch
        self._grading = grading
        self._warn = warn
        self._indexing: asyncio.Task[RowIndex] | None = None
        self._graded = self._off_scale = 0

    async def check(self, game: str) -> GameCheck:
        """Raises `JobError` for a bad row."""
        index = await self._index()
        known = {"puzzles": index.rows, "split_rule": index.split_rule}
        return GameCheck(game=dataset_game(self._spec).model_copy(update=known))

    @asynccontextmanager
    async def open_session(
        self,
        game: str,
        split: Split,
        seed: int,
        scripts: Mapping[int, str],
        name_puzzle: bool = False,
    ) -> AsyncIterator["RowSession"]:
        row = (await self._index()).pick(split, seed)
        # The warm start reads only the tokens, so no judge is paid to grade its answers.
        is_imitated = bool(scripts) and split == "train"
        yield RowSession(row, None if is_imitated else self._grade, bool(scripts))

    async def _grade(self, reply: str, row: Row) -> Grade:
        try:
            return await self._grading.grade(reply, row.item)
        except GraderError as error:
            # Were every -1 left out, a job would seem to have no wrong replies.
            if isinstance(error, OffScaleError):
                self._off_scale += 1
                if self._off_scale > max(MAX_OFF_SCALE, MAX_OFF_SCALE_SHARE * self._graded):
                    raise ScrimmageError(
                        f"The grades of {self._off_scale} replies can't be used, and leaving them "
                        f"out would skew the rewards and the scores. {error}"
                    ) from None
            message = f"The row on line {row.line} has no grade. {error}"
            self._warn("unscored", message)  # an evaluation keeps only the count
            raise UnscoredError(message) from None
        finally:
            self._graded += 1

    async def _index(self) -> RowIndex:
        self._indexing = self._indexing or asyncio.create_task(asyncio.to_thread(self._build))
        return await asyncio.shield(self._indexing)

    def _build(self) -> RowIndex:
        fields = file_fields(self._spec).keys() & {FILE, TEST_FILE}
        files = {field: self._inputs.fetch(field, self._scratch) for field in fields}
        database = self._scratch / "rows.sqlite"
        database.unlink(missing_ok=True)
        index = RowIndex(self._spec, files, database)
        for code, message in index.warnings.items():
            self._warn(code, message)
        return index


@dataclass
class RowSession:
    row: Row
    grade: Callable[[str, Row], Awaitable[Grade]] | None
    is_scripted: bool

    @property
    def puzzle(self) -> str:
        return f"{self.row.digest:016x}"

    async def start(self) -> Position:
        *earlier, last = self.row.messages
        answer = self.row.answer if self.is_scripted else None
        return Position(
            observation=last["content"],
            messages=earlier or None,
            scripted_move=answer,
            puzzle=self.puzzle,
        )

    async def move(self, action: str) -> Position:
        row = self.row
        grade = await self.grade(action, row) if self.grade else Grade(1, True)
        verdict = f"Grade: {grade.score:.3g}, which {'passes' if grade.passed else 'fails'}."
        reference = f"\nReference: {row.item[REFERENCE_KEY]}" if row.answer else ""
        return Position(
            observation=verdict + reference,
            done=True,
            invalid=not without_thinking(action).strip(),
            outcome="win" if grade.passed else "loss",
            score=grade.score,
            signals=grade.parts,
            puzzle=self.puzzle,
        )
