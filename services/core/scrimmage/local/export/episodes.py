"""Write episodes as JSON Lines in the chat format that `datasets` and the warm start read."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from scrimmage.errors import ScrimmageError
from scrimmage.local.export.atomic import new_output
from scrimmage.schema.results import Transcript

FACTS = {"game", "split", "seed", "stage", "step", "outcome", "score", "reward", "seat"}


def chat_row(episode: Transcript) -> dict[str, Any]:
    """Every row has the same keys and no nulls, since `datasets` types a column by its start."""
    messages = [
        {"role": role, "content": words}
        for turn in episode.turns
        for role, words in (("user", turn.observation), ("assistant", turn.move))
    ]
    return {
        "messages": [*(m for turn in episode.turns for m in turn.messages), *messages],
        **episode.model_dump(include=FACTS),
        "opponent": episode.opponent or "",
        "opponent_forfeited": episode.opponent_forfeited,
        "invalid_moves": sum(turn.invalid for turn in episode.turns),
        "role": episode.role or "",
        "stop_reason": episode.stop_reason or "",
        "final_observation": episode.final_observation,
    }


def write_chats(episodes: Iterable[Transcript], target: Path) -> int:
    """Returns how many were written. An episode in which the model never moved is no chat."""
    count = 0
    with new_output(target) as staged, staged.open("w", encoding="utf-8") as file:
        for episode in episodes:
            if episode.turns:
                # Escaped to ASCII, so that no reader takes U+2028 in a move for a line's end.
                file.write(json.dumps(chat_row(episode)) + "\n")
                count += 1
        if not count:
            raise ScrimmageError(
                "No kept episode matches, so nothing was written. Loosen the filters. "
                "A run keeps one group from each step, and a few games from each evaluation."
            )
    return count
