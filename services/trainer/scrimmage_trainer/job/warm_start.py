"""Before RL, imitate the game's scripted player on training seeds, or a file of chats."""

import logging
import random
from itertools import islice

from scrimmage.errors import ScrimmageError
from scrimmage.runs.origin import chats_to_imitate
from scrimmage.runs.warm_start_file import Chat, read_chat_file
from scrimmage.spec import JobSpec
from scrimmage.spec.games import Task, task_schedule
from scrimmage_trainer.episode import Trajectory, Turn, next_context
from scrimmage_trainer.errors import GameError
from scrimmage_trainer.job.schedules import warm_start_rate
from scrimmage_trainer.job.skipped_steps import MAX_IN_A_ROW, SkippedSteps
from scrimmage_trainer.learner import Imitation, Learner
from scrimmage_trainer.rollout.context_limit import LONGER_CONTEXT
from scrimmage_trainer.rollout.players import Script
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.rollout.slots import Slots
from scrimmage_trainer.samples import Sample
from scrimmage_trainer.storage.attempt import Attempt
from scrimmage_trainer.storage.run_state import RunState

logger = logging.getLogger(__name__)


async def demonstrations(runner: RolloutRunner, attempt: Attempt) -> list[Trajectory]:
    """All that there is to imitate, which may be nothing."""
    spec, wanted = runner.spec, runner.spec.warm_start.episodes
    scripted = await scripted_games(runner) if wanted else []
    if spec.dataset and not spec.game.mixture and len(scripted) < wanted:
        attempt.warn(
            "long_rows",
            f"The warm start leaves out {wanted - len(scripted)} of {wanted} rows, which don't fit "
            f"the chat template or the sampler's {runner.context_length} tokens of context.",
        )
    if (stored := chats_to_imitate(attempt.run)) is None:
        return scripted
    has_tools = any(game.tools for game in runner.games.values())
    if spec.game.mixture and (has_tools or spec.sampling.moves == "tool_calls"):
        raise ScrimmageError(
            "A warm-start file doesn't say which game's tool each chat calls. With a mixture, set "
            "sampling.moves to text and name no game that has tools, or leave the file out."
        )
    file = attempt.folder.scratch / attempt.run.warm_start_file.name
    stored.download(file)
    has_system = spec.dataset is not None  # as its rows may
    written = read_chat_file(file, spec.sampling.system_prompt, has_tools, has_system)
    try:
        chats = [_retold(runner, exchanges) for exchanges in written]
    except GameError as error:
        raise ScrimmageError(f"The warm-start file can't be imitated: {error}") from None
    fitting = [
        chat
        for chat in chats
        if all(len(branch.ids) <= runner.context_length for branch in chat.branches)
    ]
    too_long = f"longer than the sampler's {runner.context_length} tokens of context"
    if not fitting:
        raise ScrimmageError(
            f"Every chat in the warm-start file is {too_long}. Shorten them, or {LONGER_CONTEXT}."
        )
    if left_out := len(chats) - len(fitting):
        message = f"The warm start leaves out {left_out} of {len(chats)} chats for being"
        attempt.warn("long_chats", f"{message} {too_long}.")
    return scripted + fitting


async def scripted_games(runner: RolloutRunner) -> list[Trajectory]:
    spec, wanted = runner.spec, runner.spec.warm_start.script
    # Mixtures written when TextArena's games had no scripts must go on leaving those games out.
    is_taken = any(game.default_script and wanted in game.scripts for game in runner.games.values())

    async def play(task: Task) -> Trajectory | GameError:
        game = runner.game(task.game, stage=0)
        name = wanted if wanted in game.scripts else game.default_script
        if not name or (is_taken and not game.default_script):
            return GameError(f"{task.game} has no scripted player")
        teacher = Script(name, imitated=True)
        matchup = runner.matchup(task, Script(game.default_script or name), stage=0)
        return await runner.play("train", runner.training_seed(task), teacher, matchup)

    results = await Slots().map(play, islice(task_schedule(spec.game), spec.warm_start.episodes))
    if games := [result for result in results if isinstance(result, Trajectory) and result.turns]:
        return games
    cause = results[0] if isinstance(results[0], GameError) else "the script never got a turn."
    raise ScrimmageError(
        f"No scripted game could be played, so warm_start.episodes has nothing to imitate: {cause}"
    )


def _retold(runner: RolloutRunner, exchanges: Chat) -> Trajectory:
    """The tokens that the model would have seen and written, had it played this chat."""
    chat = runner.chat
    turns: list[Turn] = []
    system = [{"role": "system", "content": exchanges.system}] if exchanges.system else None
    for seen, move in exchanges:
        rewind, context = next_context(chat, turns, seen, system)
        turns.append(Turn(seen, context, chat.demonstrate(move), move, False, {}, rewind=rewind))
    return Trajectory(turns, "", "win", 1.0)  # imitation reads only the tokens


def warm_start(
    spec: JobSpec, learner: Learner, attempt: Attempt, state: RunState, games: list[Trajectory]
) -> None:
    settings = spec.warm_start
    shuffler = random.Random(spec.seed)
    batches = []
    for _ in range(settings.epochs):
        order = shuffler.sample(list(map(Sample, games)), len(games))
        batches += [
            order[start : start + settings.batch_size]
            for start in range(0, len(order), settings.batch_size)
        ]
    skipped = SkippedSteps(state, attempt.warn, "warm_start", min(MAX_IN_A_ROW, len(batches)))
    attempt.progress("Warm start", 0, len(batches))
    for done, batch in enumerate(batches):
        update = learner.step(batch, Imitation(), warm_start_rate(settings, done, len(batches)))
        skipped.see(update is None)
        if update:
            logger.info("Warm start %d/%d: loss %.3f", done + 1, len(batches), update.loss)
        attempt.progress("Warm start", done + 1, len(batches))
    learner.reset_optimizer()
