"""Play a game in two worker processes, as two replicas would, and look for what breaks training."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any

from pydantic_core import to_json

from scrimmage.schema.env import GameCheck, GameInfo, Position, Split, ToolCall, Unplayable
from scrimmage_env.conformance.moves import ODD_MOVES, guess_move, sample_calls
from scrimmage_env.limits import MAX_MOVES, MAX_SEED, Settings
from scrimmage_env.runtime.metrics import Metrics
from scrimmage_env.runtime.pool import Pool
from scrimmage_env.runtime.replay import Task
from scrimmage_env.runtime.session import Session
from scrimmage_env.runtime.worker import Result
from scrimmage_env.splits import SPLITS

CALLER = "conformance"
ORIGINS: tuple[tuple[Split, int], ...] = (("train", 0), ("train", 1), ("test", MAX_SEED))
EXPLORED_MOVES, EXPLORED_CALLS = 30, 4
FEWEST_TRIES, MOST_TRIES = 12, 300
MOVES_TO_END = 300
HELD_OUT_SEEDS = 24
THOUGHT, ASIDE = "private thought", "private aside"


class Nonconforming(Exception):
    pass


@dataclass
class Transcript:
    split: Split
    seed: int
    actions: list[str] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)
    """One more than there are actions."""
    session: Session | None = None
    """In a stateful game, where there is no going back."""

    def seen_by(self, player: int) -> list[str]:
        return [position.observation for position in self.positions if position.player == player]


def check_game(game_id: str, options: Mapping[str, Any] | None = None) -> str | None:
    """The first problem found with an installed game, or None if it conforms."""

    async def run() -> str | None:
        with two_replicas() as replicas:
            return await Examiner(replicas, game_id, options).find_problem()

    return asyncio.run(run())


@contextmanager
def two_replicas() -> Iterator[list[Pool]]:
    # Nothing is retried here, so a slow game is given time for a whole batch.
    settings = Settings(workers=1, cached_episodes=64, wait_seconds=600)
    replicas = [Pool(settings, Metrics()) for _ in range(2)]
    try:
        yield replicas
    finally:
        for replica in replicas:
            replica.close()


class Examiner:
    def __init__(
        self,
        replicas: Sequence[Pool],
        game_id: str,
        options: Mapping[str, Any] | None = None,
        scripted_moves: int = MAX_MOVES,
    ) -> None:
        self._scripted_moves = scripted_moves
        self._first, self._second = replicas
        self._game_id = game_id
        self._options = to_json(options or {})
        self._rng = Random(game_id)
        self._stateful = False
        self._moves_to_end = MOVES_TO_END
        self.accepted: list[str] = []
        """The legal moves found so far."""

    async def find_problem(self) -> str | None:
        try:
            game = await self._describe()
            self._stateful = game.stateful
            self._moves_to_end = MOVES_TO_END * max(2, game.players) // 2
            transcripts = [await self._explore(game, *origin) for origin in ORIGINS]
            transcripts += [await self._follow_script(script) for script in game.scripts]
            # Only an author's own script may make moves that have real effects.
            if not game.stateful:
                await self._try_odd_moves(game, transcripts[0])
                await self._replay_interleaved(transcripts)
            for transcript in transcripts:
                _check_privacy(game, transcript)
            if game.held_out:
                await self._check_held_out()
        except Nonconforming as problem:
            return str(problem)
        return None

    async def _describe(self) -> GameInfo:
        task = Task(self._options, "train", 0, [])
        [(_, result)] = await self._first.run(CALLER, "describe", self._game_id, [task])
        check = GameCheck.model_validate_json(result)
        if check.game is None:
            raise Nonconforming(" ".join(problem.message for problem in check.problems))
        return check.game

    @asynccontextmanager
    async def _episode(
        self, split: Split, seed: int, script: str | None = None
    ) -> AsyncIterator[Transcript]:
        session = Session(self._first, CALLER, self._game_id) if self._stateful else None
        transcript = Transcript(split, seed, session=session)
        try:
            transcript.positions.append(await self._after(transcript, script=script))
            yield transcript
        finally:
            closed = await closing if session and (closing := session.close()) else None
        if closed and closed[0] != "closed":
            raise Nonconforming(f"{_message(closed[1])} (in close)")

    async def _positions(self, replica: Pool, tasks: Sequence[Task]) -> list[Position]:
        return list(map(_position, tasks, await replica.run(CALLER, "play", self._game_id, tasks)))

    def _task(self, of: Transcript, actions: list[str], script: str | None = None) -> Task:
        return Task(self._options, of.split, of.seed, actions, script)

    async def _after(self, of: Transcript, *moves: str, script: str | None = None) -> Position:
        task = self._task(of, [*of.actions, *moves], script)
        if of.session:
            return _position(task, await of.session.play(task))
        return (await self._positions(self._first, [task]))[0]

    async def _explore(self, game: GameInfo, split: Split, seed: int) -> Transcript:
        """Play legal moves for as long as some can be found, then play badly to the end."""
        most = 0 if game.stateful else EXPLORED_CALLS if game.tools else EXPLORED_MOVES
        async with self._episode(split, seed) as transcript:
            if not transcript.positions[0].observation.strip():
                raise Nonconforming("The opening prompt is empty.")
            while len(transcript.actions) < most and not transcript.positions[-1].done:
                if not await self._play_a_legal_move(game, transcript):
                    break
            await self._play_badly_to_the_end(transcript)
        return transcript

    async def _play_a_legal_move(self, game: GameInfo, transcript: Transcript) -> bool:
        player = transcript.positions[-1].player
        scripted = await self._after(transcript, script=game.scripts[-1]) if game.scripts else None
        # Each refused try costs a replay, so there are fewer as the episode grows.
        tries = max(FEWEST_TRIES, MOST_TRIES // (1 + len(transcript.actions)))
        for _ in range(1 if scripted else len(game.tools) or tries):
            move = (
                self._rng.choice(sample_calls(game.tools))
                if game.tools
                else guess_move(transcript.seen_by(player), self.accepted[-20:], self._rng)
            )
            move = (scripted and scripted.scripted_move) or move
            aside = "" if game.tools else f"{ASIDE} {player}: "
            action = f"<think>{THOUGHT} {player}</think> {aside}{move}"
            if not (position := await self._after(transcript, action)).invalid:
                transcript.actions.append(action)
                transcript.positions.append(position)
                self.accepted.append(move)
                return True
        return False

    async def _play_badly_to_the_end(self, transcript: Transcript) -> None:
        for _ in range(self._moves_to_end):
            if transcript.positions[-1].done:
                return
            transcript.positions.append(await self._after(transcript, "no idea"))
            transcript.actions.append("no idea")
        raise Nonconforming(f"It hadn't ended after {self._moves_to_end} useless moves.")

    async def _follow_script(self, script: str) -> Transcript:
        async with self._episode("eval", 2, script) as transcript:
            while (move := transcript.positions[-1].scripted_move) is not None:
                if len(transcript.actions) == self._scripted_moves:
                    break
                position = await self._after(transcript, move, script=script)
                if position.invalid:
                    raise Nonconforming(
                        f"The script '{script}' played {move!r}, which is invalid. "
                        f"The game answered {position.observation[:500]!r}."
                    )
                transcript.actions.append(move)
                transcript.positions.append(position)
        if self._stateful:
            return transcript
        prefixes = [transcript.actions[:count] for count in range(len(transcript.actions))]
        tasks = [self._task(transcript, prefix, script) for prefix in prefixes]
        again = await self._positions(self._second, tasks)
        if [position.scripted_move for position in again] != transcript.actions:
            raise Nonconforming(f"The script '{script}' plays differently in another process.")
        return transcript

    async def _try_odd_moves(self, game: GameInfo, of: Transcript) -> None:
        moves = [*ODD_MOVES, *sample_calls(game.tools)]
        await self._positions(self._first, [self._task(of, [move]) for move in moves])

    async def _replay_interleaved(self, transcripts: list[Transcript]) -> None:
        for count in range(max(len(transcript.positions) for transcript in transcripts)):
            # Twice over, so that each episode is both continued and rebuilt from its start.
            live = [transcript for transcript in transcripts if count < len(transcript.positions)]
            live += [episode for episode in live if count == len(episode.actions)]
            tasks = [self._task(episode, episode.actions[:count]) for episode in live]
            for episode, got in zip(live, await self._positions(self._second, tasks), strict=True):
                if got != episode.positions[count].model_copy(update={"scripted_move": None}):
                    raise Nonconforming(
                        "The same seed and moves gave another transcript in another process "
                        f"({episode.split} seed {episode.seed}, after {count} moves)."
                    )

    async def _check_held_out(self) -> None:
        owners: dict[str | None, Split] = {}
        for split in SPLITS:
            for seed in range(HELD_OUT_SEEDS):
                async with self._episode(split, seed) as transcript:
                    await self._play_badly_to_the_end(transcript)
                if (puzzle := transcript.positions[-1].puzzle) is None:
                    raise Nonconforming("It claims to be held out, but never sets `puzzle`.")
                if (owner := owners.setdefault(puzzle, split)) != split:
                    raise Nonconforming(
                        f"It claims to be held out, but {owner} and {split} share a puzzle."
                    )


def _position(task: Task, result: Result) -> Position:
    """The worker enforces the rules on scores, outcomes, signals and time."""
    if result[1].startswith(b'{"error"'):
        moment = f"move {len(task.actions)}" if task.actions else "the start"
        call = f", {last}" if task.actions and ToolCall.in_move(last := task.actions[-1]) else ""
        where = f"{task.split} seed {task.seed}, {moment}{call}"
        raise Nonconforming(f"{_message(result[1])} ({where})")
    return Position.model_validate_json(result[1])


def _message(error: bytes) -> str:
    return Unplayable.model_validate_json(error).error.message


def _check_privacy(game: GameInfo, transcript: Transcript) -> None:
    private = [THOUGHT] if game.chat else [THOUGHT, ASIDE]
    for position in transcript.positions:
        others = [seat for seat in range(game.players) if seat != position.player]
        shown = position.observation.lower()
        if any(re.search(rf"{words} {seat}\b", shown) for words in private for seat in others):
            raise Nonconforming("A player is shown what the other wrote beside their move.")
