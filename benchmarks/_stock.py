"""The baseline: TRL's `GRPOTrainer`, set up with care, playing a job's game with `generate`."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from benchmarks import _wordle as wordle
from benchmarks._cache import cached_json
from benchmarks._harness import Figures, Side, cpu_seconds, forget_peak_memory, peak_megabytes
from benchmarks._jobs import STOCK_JOB
from benchmarks._stock_play import StockPlayer
from benchmarks._wordle import Recording
from scrimmage.process.cpu import keep_freed_memory
from scrimmage.spec import JobSpec
from scrimmage_trainer.episode import Trajectory
from scrimmage_trainer.rollout.rewards import reward
from scrimmage_trainer.rollout.runner import training_seed


def stock_trainer(
    model: Any,
    tokenizer: Any,
    folder: Path,
    play: Callable[[], dict[str, Any]],
    episodes: int,
    episodes_per_pass: int,
    **settings: Any,
) -> Any:
    """`settings` are `GRPOConfig`'s. By default each call of its `train` takes one step."""
    os.environ["TRL_EXPERIMENTAL_SILENCE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    lora = LoraConfig(r=wordle.LORA_RANK, lora_alpha=wordle.LORA_ALPHA, target_modules="all-linear")
    defaults = {
        "max_steps": 1,
        "learning_rate": wordle.LEARNING_RATE,
        "num_generations": wordle.GENERATIONS,
        "activation_checkpointing": False,
    }
    config = GRPOConfig(
        output_dir=str(folder),
        lr_scheduler_type="constant",
        per_device_train_batch_size=episodes_per_pass,
        gradient_accumulation_steps=episodes // episodes_per_pass,
        use_cpu=model.device.type == "cpu",
        bf16=model.dtype == torch.bfloat16,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **defaults | settings,
    )
    config._n_gpu = min(config.n_gpu, 1)
    trainer = GRPOTrainer(
        model,
        reward_funcs=game_reward,
        args=config,
        train_dataset=Dataset.from_dict({"prompt": [""] * (episodes // config.num_generations)}),
        processing_class=tokenizer,
        peft_config=None if isinstance(model, PeftModel) else lora,
        rollout_func=lambda *_: play(),
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def game_reward(reward: list[float], **_: Any) -> list[float]:
    return reward


def as_rollout(played: Sequence[Trajectory], rewards: list[float]) -> dict[str, Any]:
    cut = [(episode, len(episode.turns[0].context)) for episode in played]
    return {
        "prompt_ids": [episode.ids[:opening] for episode, opening in cut],
        "completion_ids": [episode.ids[opening:] for episode, opening in cut],
        "env_mask": [episode.loss_mask[opening:] for episode, opening in cut],
        "logprobs": None,
        "reward": rewards,
    }


class Stock(TrainerCallback):  # type: ignore[misc]
    """It takes a job's model, game, rewards, batch and learning rate."""

    def __init__(self, folder: Path, job: dict[str, Any], adapter: Path) -> None:
        self._folder, self._spec = folder, JobSpec.parse(job)
        self._tokenizer = AutoTokenizer.from_pretrained(self._spec.model, padding_side="left")
        model = AutoModelForCausalLM.from_pretrained(self._spec.model, dtype=torch.float32)
        self.model = PeftModel.from_pretrained(model, adapter, is_trainable=True)
        self.player = StockPlayer(self._spec, self.model, self._tokenizer)
        self._seeds = (training_seed(self._spec.seed, number) for number in count())

    def play(self) -> list[Trajectory]:
        """A step's episodes, on new puzzles."""
        return self.player.play(list(islice(self._seeds, self._spec.training.groups_per_step)))

    def train(
        self,
        play: Callable[[], list[Trajectory]],
        episodes_per_pass: int,
        is_done: Callable[[int, float], bool] = lambda *_: True,
        **settings: Any,
    ) -> Figures:
        """Returns the last step's figures. `is_done` hears each step's number and seconds."""
        training = self._spec.training

        def rollout() -> dict[str, Any]:
            played = play()
            self._figures = {
                "sampling": cpu_seconds() - self._began[0],
                "turns": sum(len(episode.turns) for episode in played),
                "tokens": sum(len(episode.ids) for episode in played),
            }
            forget_peak_memory()
            return as_rollout(played, [reward(episode, self._spec.rewards) for episode in played])

        from_job = {
            "episodes": training.groups_per_step * training.num_generations,
            "num_generations": training.num_generations,
            "learning_rate": training.learning_rate,
            "max_steps": training.steps,
            "seed": self._spec.seed,
            "episodes_per_pass": episodes_per_pass,
        }
        self._is_done = is_done
        parts = (self.model, self._tokenizer, self._folder, rollout)
        trainer = stock_trainer(*parts, **from_job | settings)
        trainer.add_callback(self)
        trainer.train()
        return self._figures

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self._began = cpu_seconds(), time.perf_counter()

    def on_step_end(self, _: Any, state: Any, control: Any, **__: Any) -> None:
        spent, seconds = cpu_seconds() - self._began[0], time.perf_counter() - self._began[1]
        self._figures |= {"step": spent, "seconds": seconds, "memory": peak_megabytes()}
        control.should_training_stop = self._is_done(state.global_step, seconds)

    def fastest_pass(self, play: Callable[[], list[Trajectory]]) -> int:
        """How many episodes a pass should hold. The answer is kept for this kind of machine."""

        def search() -> int:
            played, seconds = play(), dict[int, float]()
            # The first update of a process is slow, which would count against the first size.
            self.train(lambda: played[:2], 1, episodes=2, num_generations=2, learning_rate=0.0)
            for size in (size for size in range(1, len(played) + 1) if len(played) % size == 0):
                figures = self.train(lambda: played, size, episodes=len(played), learning_rate=0.0)
                seconds[size] = figures["seconds"]
                print(f"  stock's update, {size} a pass: {seconds[size]:.1f} s", file=sys.stderr)
                if seconds[size] > 1.05 * min(seconds.values()):
                    break
            return min(seconds, key=seconds.__getitem__)

        machine = [torch.cpu.get_capabilities()["cpu_name"], torch.get_num_threads()]
        libraries = [version(name) for name in ("torch", "transformers", "trl", "peft")]
        work = [self._spec.model, self._spec.game.label]
        size: int = cached_json("stock-pass", [machine, libraries, work], search)
        print(f"  stock is fastest with episodes_per_pass={size}", file=sys.stderr)
        return size


@contextmanager
def stock_step(folder: Path, adapter: Path, recording: Recording) -> Iterator[Side]:
    """At its fastest setting. The side samples the recorded episodes, or else new ones."""
    stock = Stock(folder, STOCK_JOB, adapter)
    keep_freed_memory()  # as ours does, and as MALLOC_ variables would let any user
    size = stock.fastest_pass(lambda: stock.player.replay(recording[:1], sample=False))

    def step(recorded: bool) -> Figures:
        played: list[Trajectory] = []

        def play() -> list[Trajectory]:
            played.extend(stock.player.replay(recording) if recorded else stock.play())
            return played

        figures = stock.train(play, size)
        games = [[turn.move for turn in episode.turns] for episode in played]
        return figures | wordle.variety(games)

    yield step


@contextmanager
def stock_update(
    folder: Path, adapter: Path, recording: Recording, settings: dict[str, Any]
) -> Iterator[Side]:
    """It samples nothing, which takes minutes and could only add to its memory."""
    stock = Stock(folder, STOCK_JOB, adapter)
    yield lambda: stock.train(lambda: stock.player.replay(recording, sample=False), **settings)
