"""Prove that the sampler plays the weights that the trainer trains.

A sampler may accept an adapter and apply none of it, for instance if its layers have other names.
A new adapter is zero, so comparing the two sides on that would prove nothing.
"""

import logging
from dataclasses import dataclass
from statistics import fmean

from scrimmage.errors import ScrimmageError
from scrimmage_trainer.clients.sampler import SamplingParams
from scrimmage_trainer.episode import Completion, Trajectory
from scrimmage_trainer.learner import Learner
from scrimmage_trainer.rollout.diagnosis import SUSPICIOUS_LOGPROB_GAP
from scrimmage_trainer.rollout.event_loop import Background
from scrimmage_trainer.rollout.runner import RolloutRunner
from scrimmage_trainer.storage.snapshot import Publisher

PROBE_STEP = -2
PROBE_TOKENS = 16
QUESTION = "Name a river."
STRENGTHS = [0.01 * 2**doublings for doublings in range(12)]
CLEAR_MOVE = 0.5
"""How far the probe adapter should move a log-probability: far more than rounding does."""
MISSED_SHARE = 0.35
"""How much of that move the sampler may miss. One that applies nothing misses all of it."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SamplerCheck:
    runner: RolloutRunner
    learner: Learner
    background: Background
    publisher: Publisher

    def prove_adapters_apply(self) -> dict[str, float]:
        """Call while the learner's adapter is still zero, which it is again afterwards."""
        learner, prompt = self.learner, self._prompt()
        zero = learner.snapshot(0)
        known = Trajectory.of(prompt[:1], prompt[1:])
        before = learner.logprobs(known)
        # No stronger than it must be, since a scrambled model magnifies rounding.
        for number, strength in enumerate(STRENGTHS):
            probe = learner.perturbed(zero, strength, PROBE_STEP - number)
            learner.load_weights(probe)
            if _gap(learner.logprobs(known), before) <= CLEAR_MOVE and strength < STRENGTHS[-1]:
                continue
            reply = self._sample(self.publisher.publish(probe), prompt)
            self.publisher.keep_only({zero.step})  # which may be playing
            adapted = learner.logprobs(Trajectory.of(prompt, reply.ids))
            learner.load_weights(zero)
            moved = _gap(adapted, learner.logprobs(Trajectory.of(prompt, reply.ids)))
            # A model may be so sure of its reply that the adapter moved only the prompt.
            if moved > CLEAR_MOVE / 2:
                break
        gap = _gap(adapted, reply.logprobs)
        logger.info("A probe adapter moved the model by %.2g, with a gap of %.2g", moved, gap)
        if not gap <= max(MISSED_SHARE * moved, SUSPICIOUS_LOGPROB_GAP):
            raise ScrimmageError(
                "The sampler doesn't apply adapters as the trainer does, so nothing that the job "
                f"learned would be played. A probe adapter moved the trainer's log-probabilities "
                f"by {moved:.2f}, and the sampler's are {gap:.2f} from those. Check that it serves "
                "the same model, unquantised. If it does, name only layers that it can adapt in "
                "training.lora.target_modules, or set training.lora to null."
            )
        return {"adapter_move": moved, "adapter_gap": gap}

    def prove_weights_load(self) -> None:
        """Call while the learner holds the base weights, which the sampler has just reloaded."""
        gap = self.gap(self.runner.spec.model)
        logger.info("With the base weights reloaded, the gap is %.2g", gap)
        if not gap <= CLEAR_MOVE:
            raise ScrimmageError(
                "The sampler doesn't load weights as the trainer does, so the job would learn from "
                "another model's episodes. After it reloaded the base model, its log-probabilities "
                f"are {gap:.2f} from the trainer's. Restart it, and check that it serves the same "
                "model, unquantised. vLLM needs a GPU to reload a mixture of experts."
            )

    def gap(self, name: str) -> float:
        """Between the learner's weights and the same on the sampler, where they have this name."""
        prompt = self._prompt()
        reply = self._sample(name, prompt)
        return _gap(self.learner.logprobs(Trajectory.of(prompt, reply.ids)), reply.logprobs)

    def _prompt(self) -> list[int]:
        """Its end alone, as a job's own prompt may be long."""
        room = max(2, min(64, self.runner.context_length - PROBE_TOKENS))
        return self.runner.chat.opening(QUESTION)[-room:]

    def _sample(self, name: str, prompt: list[int]) -> Completion:
        tokens = min(PROBE_TOKENS, self.runner.context_length - len(prompt))
        params = SamplingParams(name, 1.0, tokens, stop_ids=[])
        return self.background.run(self.runner.sampler.complete(prompt, params, seed=0))


def _gap(first: list[float], second: list[float]) -> float:
    return fmean(abs(a - b) for a, b in zip(first, second, strict=True))
