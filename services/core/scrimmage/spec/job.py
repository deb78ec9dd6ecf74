"""The whole job, and advice on what is wrong with one."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from scrimmage.errors import JobError, Problem, plain_message, suggest
from scrimmage.spec import trl_names
from scrimmage.spec.curriculum import MAX_STAGES, CurriculumStage
from scrimmage.spec.dataset import REFERENCE, Dataset
from scrimmage.spec.eval_job import kind_problems
from scrimmage.spec.file import SHORT_FORMS, read_job_file
from scrimmage.spec.findings import Findings
from scrimmage.spec.games import DATASET, POOL, GameSpec, Opponent, WeightedGame
from scrimmage.spec.grader import Grader, default_grader
from scrimmage.spec.inputs import with_paths_from
from scrimmage.spec.labels import Labels
from scrimmage.spec.play import Evaluation, Sampling
from scrimmage.spec.section import Section, added_field, fold_case, refuse_bool
from scrimmage.spec.training import Reporting, Resources, Training, Vllm
from scrimmage.spec.warm_start import WarmStart
from scrimmage.spec.weights import WeightsName
from scrimmage.text import is_blank

DEFAULT_MODEL = "Qwen/Qwen3-1.7B"
CPU_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_REWARDS = {"win": 1.0, "score": 0.3, "invalid": -0.1, "forfeit": -0.1}
OUTCOME_REWARDS = ("win", "draw", "loss", "forfeit")
BUILT_IN_REWARDS = (
    *OUTCOME_REWARDS,
    *("opponent_forfeit", "score", "invalid", "cut_off", "tokens", "turns"),
)

# For values that other libraries would take.
HINTS = {
    "players": "It names who an `eval` job scores. How many play a game is set by game.players.",
    "training.lora": "`lora: null` trains every weight.",
    "training.loss.kl": "0 turns it off.",
    "training.loss.type": "Of TRL's other losses, bnpo is nearest to dapo, and sapo to cispo.",
    "training.max_grad_norm": "0 turns it off.",
    "training.schedule": "training.warmup_steps adds a warm-up to any of them.",
    "training.warmup_steps": "It is a number of steps, not a share of them.",
    "warm_start": "`warm_start: {episodes: 0}` turns it off.",
}
TRUNCATING = ("sampling.top_k", "sampling.top_p", "sampling.min_p")

Weight = Annotated[float, Field(ge=-1000, le=1000), BeforeValidator(refuse_bool)]
Line = Annotated[str, Field(min_length=1, max_length=500, pattern=r"^\P{Cc}+$")]


class JobSpec(Section):
    # A dataset may take the game's place.
    model_config = ConfigDict(json_schema_extra={"required": []})

    name: str | None = Field(default=None, min_length=1, max_length=100, pattern=r"^\P{Cc}+$")
    """A name that is shown beside the job's id."""
    kind: Annotated[Literal["train", "eval"], BeforeValidator(fold_case)] = added_field("train")
    """A `train` job trains a model. An `eval` job trains nothing, and scores its `players`."""
    labels: Labels = added_field({})
    """Your own keys and values, for listing and comparing related jobs."""
    model: str = Field(default=DEFAULT_MODEL, min_length=1, max_length=500)
    """The base model, as a Hugging Face id. `scrimmage train` also takes a folder."""
    game: GameSpec
    """The game: its id alone, or `id` and `options`. A list of games is a mixture."""
    dataset: Dataset | None = added_field(None)
    """Your own rows, as a game of one move. It takes the place of `game`, or joins a mixture."""
    grader: Grader | None = added_field(None)
    """How the dataset's replies are scored. By default, they must match `dataset.answer`."""
    curriculum: tuple[CurriculumStage, ...] = added_field((), max_length=MAX_STAGES)
    """Easier stages to train on first. `game` is the last stage, and the one that is evaluated."""
    opponent: Opponent = Opponent()
    seed: int = Field(default=0, ge=0, le=2**31 - 1)
    """The random seed for the training puzzles, the adapter's initial weights and the sampling."""
    priority: int = Field(default=0, ge=-100, le=100)
    """A job with a higher priority goes first in the service's queue."""
    init_from: Line | None = None
    """Weights to start a new run from: `JOB`, `JOB@STEP` or `JOB@last`."""
    resume_from: Line | None = added_field(None)
    """A job to go on from, at its last checkpoint. `training.steps` is then the new total."""
    players: tuple[Line, ...] = added_field((), max_length=16)
    """Who an `eval` job scores: weights, models, scripted players and endpoints."""
    warm_start: WarmStart = WarmStart()
    training: Training = Training()
    sampling: Sampling = Sampling()
    rewards: dict[str, Weight] = Field(default=DEFAULT_REWARDS, max_length=32)
    """How much each outcome or measure adds to the reward. Any that you leave out keeps its default
    weight."""
    evaluation: Evaluation = Evaluation()
    vllm: Vllm = Vllm()
    resources: Resources = Resources()
    reporting: Reporting = Reporting()

    @model_validator(mode="before")
    @classmethod
    def _dataset_is_the_game(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("dataset") is not None and not data.get("game"):
            return {**data, "game": DATASET}
        return data

    @field_validator("name", mode="before")
    @classmethod
    def _blank_is_no_name(cls, name: object) -> object:
        """It isn't refused, because stored jobs have such names and must still open."""
        if isinstance(name, str):
            return None if is_blank(name) else name.strip()
        return name

    @field_validator(
        "game", mode="before", json_schema_input_type=str | GameSpec | list[str | WeightedGame]
    )
    @classmethod
    def _expand_game(cls, game: object) -> object:
        if game == []:
            raise ValueError("the list is empty. Name at least one game")
        return {"mixture": game} if isinstance(game, list) else game

    @field_validator("opponent", mode="before", json_schema_input_type=str | Opponent)
    @classmethod
    def _expand_opponent(cls, opponent: object) -> object:
        return {"name": opponent} if isinstance(opponent, str) else opponent

    @field_validator("resume_from")
    @classmethod
    def _one_whole_job(cls, text: str | None, info: ValidationInfo) -> str | None:
        if text and info.data.get("init_from"):
            raise ValueError("A job goes on from another, or starts anew with init_from, not both")
        if text and isinstance(WeightsName.parse(text).at, int):
            raise ValueError(
                "Only a job's last checkpoint has an optimiser. Name the job alone, or start a new "
                "run from that step with init_from"
            )
        return text

    @field_validator("rewards")
    @classmethod
    def _over_defaults(cls, weights: dict[str, float]) -> dict[str, float]:
        merged = DEFAULT_REWARDS | weights
        if not any(merged.values()):
            raise ValueError("every weight is 0, so nothing can be learned. Set win above 0")
        return merged

    def is_dataset(self, name: str) -> bool:
        """Whether the game of this name, a key of `game.by_name`, is the job's dataset."""
        game = self.game.by_name[name]
        return self.dataset is not None and game.id == DATASET and game.file is None

    def at_stage(self, stage: int) -> Self:
        """The job with that stage as its only game. Stages count from 0, and `game` is the last."""
        if stage == len(self.curriculum):
            return self.model_copy(update={"curriculum": ()})
        options = self.game.by_name[self.game.id].options | self.curriculum[stage].options
        game = self.game.model_copy(update={"options": options, "players": None})
        return self.model_copy(update={"game": game, "curriculum": ()})

    @property
    def stage_games(self) -> dict[str, WeightedGame]:
        """The stages before the last, in order, under names that no game of the job has."""
        game, stages = self.game.id, range(len(self.curriculum))
        return {f"stage {n} of {game}": self.at_stage(n).game.by_name[game] for n in stages}

    @property
    def effective_grader(self) -> Grader | None:
        """None if the job has no dataset."""
        return self.grader or (default_grader(REFERENCE) if self.dataset else None)

    @property
    def evaluation_temperature(self) -> float:
        own = self.evaluation.temperature
        return self.sampling.temperature if own is None else own

    @property
    def opponent_slots(self) -> int:
        """Adapters that stay on the sampler as opponents, beyond those that the learner uses."""
        pool = self.opponent.pool_size if self.opponent.name == POOL else 0
        return pool + len(set(self.named_opponents.values()))

    @property
    def named_opponents(self) -> dict[str, WeightsName]:
        """The opponents that are weights, by field."""
        faced = {
            "opponent.name": self.opponent.name,
            "evaluation.opponent": self.evaluation.opponent,
        }
        named = {field: WeightsName.of_opponent(text) for field, text in faced.items() if text}
        return {field: name for field, name in named.items() if name}

    @classmethod
    def parse(cls, data: object) -> Self:
        """Validate plain data. Raises `JobError`, which names each field that is wrong."""
        spec = cls.salvage(data, findings := Findings())
        findings.raise_any()
        return spec

    @classmethod
    def salvage(cls, data: object, findings: Findings) -> Self:
        """The job without what is wrong in it, for further checks. That goes into `findings`.

        Raises `JobError` if nothing is left to check.
        """
        while True:
            try:
                spec = cls.model_validate(data)
                problems = [*kind_problems(spec), *_dataset_problems(spec), *_stage_problems(spec)]
            except ValidationError as error:
                spec, problems = None, [*map(describe_error, error.errors())]
            if not (problems and isinstance(data, Mapping)):
                findings.add(problems)
                break
            if (rest := findings.set_aside(data, problems)) == data:
                break
            data = rest
        if spec is None:
            raise JobError(findings.problems)
        return spec

    @classmethod
    def from_file(cls, path: str | Path, overrides: list[str] | None = None) -> Self:
        """Read a YAML or JSON job, with `KEY=VALUE` overrides such as `training.steps=5`."""
        spec = cls.parse(read_job_file(Path(path), overrides or []))
        return with_paths_from(spec, Path(path).parent)


def _dataset_problems(spec: JobSpec) -> Iterator[Problem]:
    played = [name for name in spec.game.by_name if spec.is_dataset(name)]
    if spec.dataset is None and spec.grader:
        yield Problem("grader", "A grader scores a dataset, and a game scores itself. Remove it.")
    if spec.dataset and not played:
        advice = f"Remove `game`, or play both with `game: [{DATASET}, {spec.game.label}]`."
        yield Problem("dataset", f"The job names a game, so it wouldn't be used. {advice}")
    if spec.dataset and spec.training.num_epochs and not spec.training.dataset_size:
        advice = "Give the number of training rows as training.dataset_size, or set training.steps."
        yield Problem("training.num_epochs", f"It doesn't count the dataset's rows. {advice}")
    if len(played) > 1:
        yield Problem("game", "The dataset is listed twice. Give it a weight instead.")
    for name in played:
        if spec.game.by_name[name].options:
            field = f"{spec.game.field_of(name)}.options"
            yield Problem(field, "A dataset takes none. Remove them.")


def _stage_problems(spec: JobSpec) -> Iterator[Problem]:
    if spec.curriculum and spec.dataset:
        advice = "Train on the easier rows first, and go on from that job with init_from."
        yield Problem("curriculum", f"A dataset has no options for a stage to change. {advice}")
    elif spec.curriculum and spec.game.mixture:
        advice = "Name one game, or list its easier forms in the mixture."
        yield Problem("curriculum", f"A stage's options are for one game, not a mixture. {advice}")


def describe_error(error: Mapping[str, Any]) -> Problem:
    """Turn one of pydantic's errors about a job into advice."""
    path = [str(part)[:100] for part in error["loc"]]
    message = plain_message(error)
    message += "" if message.endswith((".", "?")) else "."
    field = ".".join(path)
    if field in TRUNCATING:
        message = (
            f"{path[-1]} can't be used: the sampler would draw from a truncated distribution that "
            "the trainer doesn't see, which biases the gradient. "
            "Lower sampling.temperature instead."
        )
    elif error["type"] == "extra_forbidden":
        message = f"Unknown key. {_suggest_key(path)}"
    elif error["type"] == "missing":
        advice = " Name a game, for example `game: wordle`, or give a `dataset`."
        message = f"Required.{advice if path[:1] == ['game'] else ''}"
    elif error["type"] in ("model_type", "model_attributes_type"):
        message = "Should be a mapping of keys to values."
    elif error["type"] == "tuple_type":
        message = "Should be a list."
    elif error["type"] == "string_pattern_mismatch":
        message = "Should be one line of printable text."
    return Problem(field, f"{message} {HINTS[field]}" if field in HINTS else message)


def _suggest_key(path: list[str]) -> str:
    *parents, key = path
    # Their names are for RL, and would mislead in the warm start.
    if parents[:1] != ["warm_start"] and (advice := trl_names.ADVICE.get(key.lower())):
        return advice
    if "." in key:
        outer, _, inner = key.partition(".")
        return f"In a job file a dot stands for nesting: write `{outer}: {{{inner}: ...}}`."
    parents = [parent for parent in parents if not parent.isdecimal()]  # a place in a list
    known = _dotted_keys(JobSpec)
    if parents and key.lower() in ("name", "id", "type") and parents[-1] in SHORT_FORMS:
        return f"Did you mean '{SHORT_FORMS[parents[-1]]}'?"
    if elsewhere := [dotted for dotted in known if dotted[-1] == key.lower()]:
        # Of those in the section that was written in, or else of all.
        shallowest = min(elsewhere, key=lambda dotted: (dotted[:1] != parents[:1], len(dotted)))
        return f"Did you mean '{'.'.join(shallowest)}'?"
    return suggest(key, (dotted[-1] for dotted in known if dotted[:-1] == parents))


def _dotted_keys(section: type[BaseModel]) -> list[list[str]]:
    keys = [[name] for name in section.model_fields]
    for name, field in section.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Section):
                keys += [[name, *inner] for inner in _dotted_keys(kind)]
    return keys
