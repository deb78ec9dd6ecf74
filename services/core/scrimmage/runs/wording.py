"""A run's facts in the words that every report uses."""

from collections.abc import Mapping

from scrimmage.schema.results import EpisodeStopReason, Transcript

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


def revisions_note(revisions: Mapping[str, int]) -> str:
    played = (f"revision {revision} of {game}" for game, revision in revisions.items())
    return f"Played on {', '.join(played)}."
