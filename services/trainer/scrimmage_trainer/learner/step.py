"""One optimiser step. The warm start and RL both take it, on one process or several."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from scrimmage_trainer.learner.forward import Forward, Scores
from scrimmage_trainer.learner.loss import BatchSize, Objective, Tokens, load_balancing
from scrimmage_trainer.learner.optimizer import Optimizer
from scrimmage_trainer.learner.packing import Row
from scrimmage_trainer.learner.reference import Reference
from scrimmage_trainer.learner.sharding import Processes
from scrimmage_trainer.samples import Sample, Update

SUMS = ("loss", "entropy", "clipped", "masked", "kl", "on_policy", "gap")


@dataclass
class Stepper:
    forward: Forward
    optimizer: Optimizer
    processes: Processes
    token_budget: int
    text_config: Any
    between_rows: Callable[[], None]
    reference: Reference | None = None

    def step(self, samples: list[Sample], loss: Objective, learning_rate: float) -> Update | None:
        """None if the gradient wasn't finite. Then, as on an error, nothing has changed."""
        batch = BatchSize(sum(sample.trajectory.sampled_tokens for sample in samples), len(samples))
        rows = self.processes.own_rows(samples, self.forward, self.token_budget)
        try:
            pairs = self._with_reference_logprobs(rows, loss)
            own = torch.stack([self._backward(*pair, loss, batch) for pair in pairs]).sum(0)
            self.processes.sum_gradients(self.optimizer.parameters)
            sums = dict(zip(SUMS, self.processes.sum(own).tolist(), strict=True))
            grad_norm = self.optimizer.clip_gradients()
            if not math.isfinite(sums["loss"] + grad_norm):
                return None
            self.optimizer.step(learning_rate)
        finally:
            self.optimizer.zero_grad()
        return Update(
            loss=sums["loss"],
            entropy=sums["entropy"] / batch.tokens,
            grad_norm=grad_norm,
            learning_rate=learning_rate,
            trained_tokens=batch.tokens,
            masked_tokens=round(sums["masked"]),
            logprob_gap=sums["gap"] / sums["on_policy"] if sums["on_policy"] else None,
            clipped_rate=sums["clipped"] / batch.tokens,
            kl=sums["kl"] / batch.tokens if loss.needs_reference else None,
        )

    def score(self, row: Row, temperature: float, routing: bool = False) -> Scores:
        self.between_rows()
        return self.forward(row, temperature, routing)

    def _with_reference_logprobs(
        self, rows: Iterable[Row], loss: Objective
    ) -> Iterable[tuple[Row, Tensor | None]]:
        if not loss.needs_reference:
            return ((row, None) for row in rows)
        assert self.reference, "The reference is set before RL begins."
        with self.reference.in_place_of_policy():
            return [(row, self.score(row, loss.temperature).logprobs) for row in rows]

    def _backward(
        self, row: Row, reference_logprobs: Tensor | None, loss: Objective, batch: BatchSize
    ) -> Tensor:
        """Adds a row's gradient to the step's, and returns its part of each of `SUMS`."""
        config, targets = self.text_config, row.targets.to(self.processes.device)
        balancing = getattr(config, "router_aux_loss_coef", None) or 0.0
        routing = bool(balancing) and hasattr(config, "output_router_logits")
        scores = self.score(row, loss.temperature, routing)
        tokens = Tokens(
            logprobs=scores.logprobs,
            entropy=scores.entropy,
            top_logprobs=scores.top_logprobs,
            sampler_logprobs=targets.logprobs,
            sampler_top_logprobs=targets.top_logprobs,
            reference_logprobs=reference_logprobs,
            advantages=targets.advantages,
            on_policy=targets.on_policy,
            episodes=targets.episodes,
        )
        value, metrics = loss(tokens, batch)
        if routing and scores.router_logits:
            paths, top_k = self.forward.paths(row), config.num_experts_per_tok
            value += balancing * load_balancing(scores.router_logits, paths, top_k) / batch.episodes
        weight = float(not row.is_filler)
        (value * weight).backward()

        gaps = (scores.logprobs - targets.logprobs).abs() * targets.on_policy
        metrics |= {"loss": value, "entropy": scores.entropy}
        metrics |= {"on_policy": targets.on_policy, "gap": gaps}
        nothing = value.new_zeros(())
        sums = [metrics.get(name, nothing).detach().sum(dtype=torch.float64) for name in SUMS]
        return torch.stack(sums) * weight
