"""A run's facts in the words that every report uses."""

from collections.abc import Mapping

from scrimmage.schema.results import EpisodeStopReason, Transcript
from scrimmage.spec import JobSpec

STOPPED_BY: dict[EpisodeStopReason | None, str] = {
    "invalid_moves": "by invalid moves",
    "turn_limit": "at sampling.max_turns",
    "token_limit": "at the limit on tokens",
    "move_limit": "at the env's limit on moves",
    "opponent_forfeit": "by the opponent's forfeit",
}
"""An episode that its game's rules ended needs no remark."""


def ending(episode: Transcript) -> str:
    # The first release's transcripts have no `stop_reason`.
    reason = "opponent_forfeit" if episode.opponent_forfeited else episode.stop_reason
    return f"{episode.outcome} {STOPPED_BY.get(reason, '')}".strip()


def seating(episode: Transcript) -> str:
    role = f" ({episode.role})" if episode.role else ""
    return f"player {episode.seat}{role}, against {episode.opponent}"


def memory_advice(spec: JobSpec) -> str:
    """Follows a sentence which says that the trainer may have run out of memory."""
    if spec.kind == "eval":
        return "To use less memory, name fewer or smaller models in players."
    cures = ["lower training.token_budget"]
    if not spec.training.gradient_checkpointing:
        cures.append("set training.gradient_checkpointing to true")
    return f"To use less memory, {', '.join(cures)}, or choose a smaller model."


def revisions_note(revisions: Mapping[str, int]) -> str:
    played = (f"revision {revision} of {game}" for game, revision in revisions.items())
    return f"Played on {', '.join(played)}."
