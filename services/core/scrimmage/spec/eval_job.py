"""What an evaluation job may say, and what its players' names mean."""

from collections.abc import Iterator
from math import comb
from typing import TYPE_CHECKING, Literal, NamedTuple

from scrimmage.errors import Problem
from scrimmage.spec.games import BASE
from scrimmage.spec.section import Section
from scrimmage.spec.weights import WeightsName

if TYPE_CHECKING:
    from scrimmage.spec.job import JobSpec

MAX_EPISODES = 200_000
"""Over all the matches of one job."""
ONLY_FOR_TRAINING = {
    "training": None,
    "warm_start": None,
    "curriculum": None,
    "opponent": "Set evaluation.opponent.",
    "init_from": "List those weights in players.",
    "resume_from": "List those weights in players.",
    "reporting": None,
    "evaluation.every": None,
    "evaluation.patience": None,
    "evaluation.base": "The base model plays if players lists `base`.",
    "evaluation.script": "List the script in players.",
    "resources.nodes": None,
    "resources.strategy": None,
    "resources.cpu_processes": None,
    "resources.rollout_workers": None,
}

Kind = Literal["weights", "model", "script", "endpoint", "url"]
PREFIXES: tuple[Kind, ...] = ("model", "script", "endpoint")


class PlayerName(NamedTuple):
    kind: Kind
    name: str
    """Without its prefix. For `base`, the job's model."""

    @classmethod
    def parse(cls, text: str, model: str) -> "PlayerName":
        """By its form alone. On a user's machine, what reads as a model may be a run folder."""
        prefix, _, rest = text.partition(":")
        if text.lower() == BASE or text == model:
            return cls("model", model)
        if prefix.lower() in ("http", "https"):
            return cls("url", text)
        for kind in PREFIXES:
            if prefix == kind and rest.strip():
                return cls(kind, rest.strip())
        weights = WeightsName.parse(text)
        if weights.names_a_job or weights.at is not None or "://" in text:
            return cls("weights", text)
        return cls("model" if "/" in text else "script", text)


def player_names(spec: "JobSpec") -> dict[str, PlayerName]:
    return {text: PlayerName.parse(text, spec.model) for text in spec.players}


def opponent_name(spec: "JobSpec") -> PlayerName | None:
    text = spec.evaluation.opponent
    if text and WeightsName.of_opponent(text):
        return PlayerName("weights", text)
    if text:
        return PlayerName("model", spec.model) if text == BASE else PlayerName("script", text)
    return None


def is_round_robin(spec: "JobSpec") -> bool:
    """Whether the players meet each other, in those of the job's games that are for two."""
    return spec.evaluation.round_robin and not spec.evaluation.opponent and len(spec.players) > 1


def kind_problems(spec: "JobSpec") -> Iterator[Problem]:
    """What doesn't go with the job's `kind`."""
    if spec.kind != "eval":
        if spec.players:
            yield Problem("players", "Only an evaluation job has players. Add `kind: eval`.")
        if not spec.evaluation.round_robin:
            yield Problem("evaluation.round_robin", "Only an evaluation job has it. Remove it.")
        return
    if not spec.players:
        yield Problem("players", "Name who plays, for example `players: [base, random]`.")
    if not spec.evaluation.episodes:
        yield Problem("evaluation.episodes", "Nothing to score. Set it above 0.")
    if spec.resources.gpus:
        yield Problem("resources.gpus", "An evaluation job takes no GPU of its own. Remove it.")
    for field, advice in ONLY_FOR_TRAINING.items():
        if _is_changed(spec, field):
            yield Problem(field, f"An evaluation job trains nothing. {advice or 'Remove it.'}")
    yield from _name_problems(spec)


def size_problems(spec: "JobSpec", for_two: bool) -> Iterator[Problem]:
    players = len(spec.players)
    matches = max(players, comb(players, 2) if for_two and is_round_robin(spec) else 0)
    if matches * spec.evaluation.episodes > MAX_EPISODES:
        yield Problem(
            "evaluation.episodes",
            f"A job plays at most {MAX_EPISODES:,} episodes, and this one has {matches} matches. "
            f"Set it to {MAX_EPISODES // matches:,} or less, or name fewer players.",
        )


def _name_problems(spec: "JobSpec") -> Iterator[Problem]:
    seen: dict[PlayerName, int] = {}
    for index, text in enumerate(spec.players):
        player = PlayerName.parse(text, spec.model)
        # The name is stored with the job and shown in its results, so it must hold no secret.
        address = text.partition("#")[0]
        if player.kind == "url" and ("?" in address or "@" in address):
            message = "A URL here has no password or query. Give a key in an environment variable."
            yield Problem(f"players.{index}", message)
        elif seen.setdefault(player, index) != index and spec.evaluation.round_robin:
            first = spec.players[seen[player]]
            yield Problem(f"players.{index}", f"That is the same player as '{first}'. Remove one.")


def _is_changed(section: Section, field: str) -> bool:
    """By value, since a stored job spells out every default."""
    name, _, inner = field.partition(".")
    value = getattr(section, name)
    if inner:
        return _is_changed(value, inner)
    default = type(section).model_fields[name].default
    if isinstance(value, Section):
        return bool(value.model_dump() != default.model_dump())
    return bool(value != default)
