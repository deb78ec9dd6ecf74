"""Cut a batch into rows, each of which is one forward pass."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from scrimmage_trainer.learner.trl_parts import Trie
from scrimmage_trainer.samples import Sample


@dataclass(frozen=True)
class Targets:
    """What is known of each trained token before the forward pass, episode after episode."""

    ids: Tensor
    logprobs: Tensor
    top_ids: Tensor
    """The sampler's likeliest tokens, padded with -1."""
    top_logprobs: Tensor
    advantages: Tensor
    episodes: Tensor
    on_policy: Tensor

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        replies = [turn.reply for sample in samples for turn in sample.trajectory.turns]
        tops = [
            top for reply in replies for top in reply.top_logprobs or [{}] * len(reply.logprobs)
        ]
        widths = np.fromiter(map(len, tops), int)
        given = np.arange(widths.max()) < widths[:, None]
        top_ids, top_logprobs = np.full(given.shape, -1), np.full(given.shape, -np.inf, np.float32)
        top_ids[given] = np.fromiter(chain.from_iterable(tops), int)
        top_logprobs[given] = np.fromiter(chain.from_iterable(map(dict.values, tops)), float)
        counts = torch.tensor([sample.trajectory.sampled_tokens for sample in samples])
        episodes = torch.repeat_interleave(counts)
        return cls(
            ids=torch.tensor([token for reply in replies for token in reply.sampled_ids]),
            logprobs=torch.tensor([value for reply in replies for value in reply.logprobs]),
            top_ids=torch.from_numpy(top_ids),
            top_logprobs=torch.from_numpy(top_logprobs),
            advantages=torch.tensor([float(sample.advantage) for sample in samples])[episodes],
            episodes=episodes,
            on_policy=torch.tensor([sample.staleness == 0 for sample in samples])[episodes],
        )

    def to(self, device: torch.device) -> Self:
        moved = {field.name: getattr(self, field.name).to(device) for field in fields(self)}
        return replace(self, **moved)


@dataclass(frozen=True)
class Row:
    inputs: dict[str, Any]
    positions: Tensor
    """Where in the flattened inputs each target is predicted."""
    targets: Targets
    is_filler: bool = False
    """Whether it is run only to keep in step with other processes, and counts for nothing."""

    @property
    def last_positions(self) -> Tensor:
        """Where each episode's last target is predicted."""
        return self.positions[self.targets.episodes.bincount().cumsum(0) - 1]


def pack(samples: Iterable[Sample], token_budget: int) -> Iterator[Row]:
    """As prefix tries. A sample longer than the budget gets a row to itself.

    A row is made when it is asked for, which is while a GPU still runs the one before.
    """
    trie = Trie()
    members: list[Sample] = []
    # Sorting puts the samples with the longest common prefixes side by side.
    for sample in sorted(samples, key=lambda sample: sample.trajectory.ids):
        while not trie.add(sample.trajectory, token_budget):
            yield Row(*trie.pack(), Targets.of(members))
            trie, members = Trie(), []
        members.append(sample)
    if members:
        yield Row(*trie.pack(), Targets.of(members))


def pad(samples: Iterable[Sample], token_budget: int) -> list[Row]:
    """As rectangles, padded on the right. A sample longer than the budget gets one to itself."""
    batches: list[list[Sample]] = []
    height, width = 0, token_budget
    for sample in sorted(samples, key=_width, reverse=True):
        lines = len(sample.trajectory.branches)
        if not batches or (height + lines) * width > token_budget:
            batches.append([])
            height, width = 0, _width(sample)
        batches[-1].append(sample)
        height += lines
    return list(map(_padded_row, batches))


def _width(sample: Sample) -> int:
    return max(len(branch.ids) for branch in sample.trajectory.branches)


def _padded_row(samples: list[Sample]) -> Row:
    def padded(lists: Iterable[list[int]]) -> Tensor:
        return pad_sequence(list(map(torch.tensor, lists)), batch_first=True)

    ids, masks = zip(
        *(line for sample in samples for line in sample.trajectory.branches), strict=True
    )
    inputs = {"input_ids": padded(ids), "attention_mask": padded([1] * len(one) for one in ids)}
    return Row(inputs, padded(masks).flatten().nonzero()[:, 0] - 1, Targets.of(samples))
