"""The evidence that a run leaves: evaluations, gains and transcripts."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from scrimmage.schema.env import Outcome, Split

Stage = Literal["script", "base", "warm_start", "train", "final"]
StopReason = Literal["completed", "solved", "converged", "no_improvement"]
EpisodeStopReason = Literal[
    "game_over", "invalid_moves", "turn_limit", "token_limit", "move_limit", "opponent_forfeit"
]
"""Why an episode ended for one seat. `move_limit` is the env's, and the other limits the job's."""
CountedOutcome = Literal[Outcome, "opponent_forfeit"]
"""As win rates count it: a win or a draw that came of another's forfeit is neither."""
Interval = tuple[float, float]

MEAN_RATING = 1000.0
"""Ratings are anchored so that this is the mean over the players of one job."""


class Stored(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class EvaluationResult(Stored):
    stage: Stage
    step: int
    episodes: int
    win_rate: float
    win_rate_ci: Interval
    """The 95% Wilson interval."""
    invalid_rate: float
    """The share of an episode's moves that were invalid, averaged over episodes."""
    mean_score: float
    mean_reward: float
    temperature: float
    distinct_puzzles: int | None
    """None if the env doesn't say which puzzle an episode is."""
    held_out: bool
    reward_error: float | None = None
    """The standard error of `mean_reward`. None for a single episode."""
    opponent: str | None = None
    """Who filled the other seats: `base`, or a scripted player's name."""
    opponent_forfeit_rate: float = 0.0
    """The share of episodes that the opponent forfeited. They aren't in `win_rate`."""
    draw_rate: float = 0.0
    by_game: dict[str, "EvaluationResult"] = {}
    """In a mixture, each game's part."""
    unscored: int = Field(default=0, exclude_if=lambda count: not count)
    """Episodes whose grader failed. They are in none of the other figures."""
    stop_reasons: dict[EpisodeStopReason, float] = Field(default={}, exclude_if=lambda v: not v)
    """The share of episodes that ended for each reason that occurred."""


class Difference(Stored):
    difference: float
    ci: Interval
    """The 95% interval of the mean of the seed-by-seed differences."""


class Gain(Stored):
    """One stage minus an earlier one, on the same test seeds."""

    win_rate: Difference
    invalid_rate: Difference
    mean_score: Difference
    mean_reward: Difference | None = None
    """None in the first release's results."""
    paired: bool = Field(default=True, exclude_if=lambda paired: paired)
    """False if the game ignores seeds. The intervals are then those of two separate samples."""
    by_game: dict[str, "Gain"] = {}


class RlGain(Stored):
    """The delivered weights minus those that RL started from, on the test split."""

    over: Stage
    """`warm_start` if the job had one or began from other weights, and else `base`."""
    before: EvaluationResult
    gain: Gain


class PlayerResult(EvaluationResult):
    """One player of an evaluation job, over all the episodes that it played.

    `stage` is `final` for trained weights, whose step is `step`, and `script` or `base` otherwise.
    """

    player: str
    """As the job names it."""
    forfeit_rate: float = 0.0
    """The share of episodes that it forfeited. For the rating, those are losses."""
    rating: float | None = None
    """After a round robin: Bradley-Terry, on Elo's scale, where the players' mean is 1000."""
    rating_ci: Interval | None = None
    gain: Gain | None = None
    """Without a round robin: its gain over the first of the job's `players`, seed by seed."""
    matches: list[int] = []
    """The matches that it played. A match's number is the `step` of its transcripts."""


class Pairing(Stored):
    """Two players' games in a round robin. The five counts add up to `episodes`."""

    match: int
    """The `step` of its transcripts."""
    player: str
    opponent: str
    episodes: int
    wins: int
    draws: int
    losses: int
    forfeits: int
    opponent_forfeits: int
    points: float
    """`player`'s share: a win or the opponent's forfeit is 1, and a draw is a half."""
    points_ci: Interval
    distinct_games: int
    """Far below `episodes`, it shows that the two play the same games over and over."""


class TurnText(Stored):
    messages: list[dict[str, str]] = Field(default=[], exclude_if=lambda chat: not chat)
    """A dataset row's chat before `observation`, which is its last message."""
    observation: str
    """What the model saw before it moved."""
    move: str
    invalid: bool
    cut_off: bool = False
    """Whether the reply hit `sampling.max_tokens_per_turn`."""
    signals: dict[str, float] = {}
    reply: str | None = None
    """With tool calls, all that the model wrote. `move` is then the argument, or empty."""
    played: str | None = None
    """The move as the game read it. None if it found none, or doesn't say."""


class Transcript(Stored):
    stage: Stage | Literal["rollout"]
    """The evaluation that played it, or `rollout` for an episode of training."""
    step: int
    game: str
    split: Split
    seed: int
    turns: list[TurnText]
    final_observation: str
    outcome: Outcome
    score: float
    reward: float
    reward_parts: dict[str, float]
    """Each weighted component. They add up to `reward`."""
    seat: int = 0
    """The model's. `turns`, `outcome` and `score` are this seat's."""
    opponent: str | None = None
    """Who filled the other seats: `self`, `base`, `step N` (from the pool) or a script's name."""
    opponent_forfeited: bool = False
    player: str | None = Field(default=None, exclude_if=lambda player: player is None)
    """In an evaluation job, whose side this is. `opponent` may then be any other player."""
    stop_reason: EpisodeStopReason | None = None
    """None in the first release's transcripts."""
    role: str | None = Field(default=None, exclude_if=lambda role: role is None)
    """This seat's, in a game that deals roles and was played to its end."""
    episode: int | None = Field(default=None, exclude_if=lambda episode: episode is None)
    """Where every seat is trained: which of the group's episodes this is one seat of."""
    curriculum_stage: int | None = Field(default=None, exclude_if=lambda stage: stage is None)
    """For a rollout of a job with a curriculum, from 0."""
    advantage: float | None = Field(default=None, exclude_if=lambda advantage: advantage is None)
    """For a rollout: what it was trained with. It is 0 for a seat whose rewards tied."""
    tied: bool = Field(default=False, exclude_if=lambda tied: not tied)
    """Whether it is of the last groups to tie before the job ended. Their `step` wasn't taken."""

    @property
    def counted_outcome(self) -> CountedOutcome:
        return "opponent_forfeit" if self.opponent_forfeited else self.outcome


class Input(Stored):
    """A file of data or code that a job names."""

    name: str
    sha256: str
    size: int


class Result(Stored):
    format: Literal[1] = 1
    model: str
    game: str
    steps: int
    """The steps that were run."""
    best_step: int
    """The step of the delivered adapter."""
    start_step: int | None = Field(default=None, exclude_if=lambda step: step is None)
    """If it took over trained weights: 0 with `init_from`, and its source's last step with
    `resume_from`. Only the steps after this one are the job's own."""
    stop_reason: StopReason
    """`solved` and `converged`: groups kept tying. `no_improvement`: patience ran out."""
    evaluations: list[EvaluationResult]
    gain: dict[str, Gain]
    """Each test stage over each earlier one, such as `final_over_base`."""
    sample: Transcript | None = None
    """One test game played by the delivered adapter."""
    versions: dict[str, str] = {}
    revisions: dict[str, int] = Field(default={}, exclude_if=lambda revisions: not revisions)
    """The revision of each game's rules, by the game's name. Scores compare only within one."""
    inputs: dict[str, Input] = Field(default={}, exclude_if=lambda inputs: not inputs)
    """The data and the code that it ran on, by the job's field."""
    players: list[PlayerResult] = Field(default=[], exclude_if=lambda players: not players)
    """An evaluation job's leaderboard, best first. Such a job has no steps or `evaluations`."""
    pairings: list[Pairing] = Field(default=[], exclude_if=lambda pairings: not pairings)
    """Each pair of players once, if they played a round robin."""
