"""What a turn costs to sample and train on, at ten times the episodes and ten times the turns."""

from collections.abc import Iterator
from functools import partial

from transformers import AutoTokenizer

from benchmarks import Measurement
from benchmarks._harness import in_own_process, medians
from benchmarks._jobs import wordle_warm_start
from benchmarks._replay import our_step
from benchmarks._wordle import MODEL, Recording, scripted_moves
from scrimmage_trainer.rollout.chat_format import ChatFormat


def work(groups: int, turns: int) -> tuple[object, Recording]:
    """Groups of four on our terse game. The moves are scripted, as the model knows few words."""
    chat = ChatFormat(AutoTokenizer.from_pretrained(MODEL), {})
    recording = [
        [
            list(enumerate(map(chat.encode_reply, scripted_moves(seed, n, turns)), 100 * n))
            for n in range(4)
        ]
        for seed in range(groups)
    ]
    return {"id": "wordle", "options": {"guesses": turns}}, recording


def measure() -> Iterator[Measurement]:
    with in_own_process(our_step, wordle_warm_start(), {}, threads=1) as ours:
        figures = medians(
            small=partial(ours, *work(1, 3)),
            episodes=partial(ours, *work(10, 3)),
            turns=partial(ours, *work(1, 30)),
        )
    cost = {name: measured["step"] / measured["turns"] for name, measured in figures.items()}
    for name, sizes in (("episodes", "40 episodes, and 4"), ("turns", "30 turns, and 3")):
        unit = f"CPU-s a turn at {sizes}"
        yield Measurement(f"growth_{name}", cost[name], cost["small"], unit, higher_is_better=False)
