"""Made-up samples, and what a learner makes of them."""

import random

import torch

from scrimmage_trainer.samples import Sample
from tests.models import reference_logprobs
from tests.trainer.helpers import trajectory, turn


def samples_of(reference, count=7):
    """Of uneven lengths, sampled by the reference. The last is stale, and a little off."""
    rng, samples = random.Random(0), []
    for number in range(count):
        context = [7] * rng.randint(5, 50)
        reply = [rng.randrange(40, 60) for _ in range(rng.randint(1, 6))]
        rows = reference_logprobs(reference, context + reply)[-len(reply) :].detach()
        stale = number == count - 1
        logprobs = (rows[range(len(reply)), reply] + 0.2 * stale).tolist()
        tops = [
            dict(zip(top.indices.tolist(), top.values.tolist(), strict=True))
            for top in (row.topk(8) for row in rows)
        ]
        played = trajectory(turn(context, reply, logprobs, tops))
        samples.append(Sample(played, rng.uniform(-1, 1), int(stale)))
    return samples


def first_moments(learner):
    """After one step, a tenth of each weight's clipped gradient."""
    state = learner.optimizer_state()
    moments = torch.load(state.folder / "optimizer.pt")["state"]
    return {index: each["exp_avg"] for index, each in moments.items()}
