"""Have a run's trained model play one episode, on an env and a sampler started for it."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from scrimmage.errors import ScrimmageError, suggest
from scrimmage.local.envs import checked_env, scratch_own_env
from scrimmage.local.find_run import local_weights, stored_run, weights_name
from scrimmage.local.inputs import copied_inputs
from scrimmage.local.sources import bring_named
from scrimmage.process.call import ask_child
from scrimmage.process.children import module_command, require_extra
from scrimmage.process.servers import local_sampler
from scrimmage.run_folder import RunFolder
from scrimmage.runs.sources import Copy, is_brought, read_copy
from scrimmage.schema.env import Split
from scrimmage.schema.results import Transcript
from scrimmage.spec import JobSpec, Opponent
from scrimmage.spec.games import PLAYERS
from scrimmage.storage import copy_files, locate

ADAPTER, OPPONENT = "trained", "opponent"
OPPONENT_FIELD = "evaluation.opponent"


class Fixture(BaseModel):
    """Which episode to play. What is None is as the job was evaluated."""

    game: str | None = None
    options: dict[str, Any] = {}
    split: Split
    seed: int
    temperature: float | None = None
    opponent: str | None = None


class PlayRequest(BaseModel):
    """What `scrimmage_trainer.commands.play` is told."""

    spec: JobSpec
    game: str
    split: Split
    seed: int
    step: int
    served_as: str
    env_url: str | None
    own_env_url: str | None = None
    inputs: str
    sampler_url: str


def play_trained(
    name: str, fixture: Fixture, base_model: str | None = None, env_url: str | None = None
) -> Transcript:
    """`base_model` says where the weights' model is, if not where their job says."""
    require_extra("trainer", "transformers")
    with ExitStack() as stack:
        weights = stack.enter_context(local_weights(name, inputs=True))
        model = str(weights.folder) if weights.full else base_model or weights.spec.model
        game = fixture.game or next(iter(weights.spec.game.by_name))
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="scrimmage-")))
        spec = _adjusted(weights.playable(folder / "files"), model, game, fixture)
        inputs = stack.enter_context(copied_inputs(spec))
        own_env_url, _ = stack.enter_context(scratch_own_env(spec, inputs))
        env_url, helpers, _ = stack.enter_context(checked_env(spec, env_url, own_env_url))
        (adapters := folder / "adapters").mkdir()
        loras = [spec.training.lora]
        if not weights.full:
            copy_files(locate(weights.folder), locate(adapters / ADAPTER))
        if OPPONENT_FIELD in spec.named_opponents:
            faced = spec.model_copy(update={"model": weights.spec.model})
            opponent = _bring_opponent(name, faced, RunFolder(folder))
            copy_files(opponent.folder, locate(adapters / OPPONENT))
            loras.append(opponent.spec.training.lora)
        ranks = [lora.rank for lora in loras if lora]
        rank = ("--max-lora-rank", max(ranks), "--max-loras", len(ranks)) if ranks else ()
        sampler = stack.enter_context(local_sampler(model, adapters, folder / "sampler.log", *rank))
        request = PlayRequest(
            spec=spec,
            game=game,
            split=fixture.split,
            seed=fixture.seed,
            step=weights.step,
            served_as=model if weights.full else ADAPTER,
            env_url=env_url,
            own_env_url=own_env_url,
            inputs=str(inputs.folder),
            sampler_url=sampler.url,
        )
        (folder / "request.json").write_text(request.model_dump_json(), encoding="utf-8")
        command = module_command("scrimmage_trainer.commands.play", folder / "request.json")
        return ask_child("player", command, Transcript, [*helpers, sampler.child])


def _bring_opponent(player: str, spec: JobSpec, scratch: RunFolder) -> Copy:
    """The player's own run has a copy of the opponent that it was evaluated against."""
    run = stored_run(weights_name(player).run)
    if not (run and is_brought(spec, OPPONENT_FIELD, run)):
        only = {"init_from": None, "resume_from": None, "opponent": Opponent()}
        bring_named(spec.model_copy(update=only), run := scratch)
    return read_copy(run, spec.named_opponents[OPPONENT_FIELD])


def _adjusted(spec: JobSpec, model: str, game: str, fixture: Fixture) -> JobSpec:
    names = list(spec.game.by_name)
    if game not in names:
        raise ScrimmageError(f"The job didn't train on '{game}'. {suggest(game, names)}")
    fields: dict[str, Any] = spec.model_dump(exclude={"curriculum"}) | {"model": model}
    played = fields["game"].get("mixture", [fields["game"]])[names.index(game)]
    played["options"] |= fixture.options
    if PLAYERS in fixture.options:
        played.pop(PLAYERS, None)
    fields["evaluation"] |= fixture.model_dump(
        include={"temperature", "opponent"}, exclude_none=True
    )
    return JobSpec.parse(fields)
