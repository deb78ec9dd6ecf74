"""Continuous batching: each round advances the requests in its batch by a token."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import InvalidStateError
from contextlib import suppress

import numpy as np
import torch

from scrimmage.process.cpu import SpareCores, keep_freed_memory, prefer_onednn
from scrimmage_vllm.cached_model import CachedModel
from scrimmage_vllm.generation import Generation, Sampling
from scrimmage_vllm.lora import Adapter
from scrimmage_vllm.prefix_cache import PrefixCache
from scrimmage_vllm.scheduler import Scheduler
from scrimmage_vllm.slot_attention import Run

MAX_TOKENS_PER_ROUND = 1024
# A round reads all the weights however few tokens it has, so an idle engine lets a burst arrive.
GATHER_SECONDS = 0.01
SURE_LOGPROB = math.log(0.8)
LOWEST_TEMPERATURE = 0.01
"""Above 0. A lower one could overflow the logits."""

logger = logging.getLogger(__name__)


class Engine:
    """Only the engine's own thread touches the model and the cache."""

    def __init__(self, model: CachedModel) -> None:
        self._model = model
        self._cache = PrefixCache(model.capacity)
        self._has_output = np.zeros(model.capacity, dtype=bool)
        self._sure_after: dict[int, int | None] = {}
        self._open = True
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._unloaded: list[Adapter] = []
        self.scheduler = Scheduler(model.capacity)
        self.rounds = 0
        threading.Thread(target=self._serve, name="engine", daemon=True).start()

    def submit(self, generation: Generation) -> None:
        self._inbox.put(lambda: self.scheduler.add(generation))

    def forget(self, adapter: Adapter) -> None:
        """Free an adapter's part of the cache, once its last request has finished."""
        self._inbox.put(lambda: self._unloaded.append(adapter))

    def close(self) -> None:
        """End the thread, which frees the model. No request may be under way."""
        self._inbox.put(lambda: setattr(self, "_open", False))

    @torch.inference_mode()
    def _serve(self) -> None:
        keep_freed_memory()
        prefer_onednn(torch)
        cores = SpareCores(torch.set_num_threads)
        while self._open:
            if self.scheduler.idle:
                self._inbox.get()()
                time.sleep(GATHER_SECONDS)
            while not self._inbox.empty():
                self._inbox.get()()
            began, batch = time.monotonic(), self.scheduler.next_batch()
            try:
                cores.adjust()
                self._free_unloaded()
                self._advance(batch)
            except Exception as error:
                logger.exception("A round failed")
                self._cache.clear()  # its new slots were never filled
                for generation in self.scheduler.running:
                    with suppress(InvalidStateError):
                        generation.done.set_exception(error)
            self.scheduler.end_round(batch, time.monotonic() - began)

    def _free_unloaded(self) -> None:
        if self._unloaded:
            in_use = {each.adapter for each in self.scheduler.running + self.scheduler.waiting}
            for adapter in set(self._unloaded) - in_use:
                self._cache.forget(adapter.root)
                self._unloaded.remove(adapter)

    def _advance(self, batch: list[Generation]) -> None:
        self._cache.protect(sequence.path for sequence in self.scheduler.running)
        runs: list[Run] = []
        budget = MAX_TOKENS_PER_ROUND
        for sequence in batch:
            if run := self._next_run(
                sequence.adapter, sequence.tokens, sequence.path, max(budget, 0)
            ):
                sequence.computed += 0 if sequence.logprobs else len(run.tokens)
                budget -= len(run.tokens)
            # A round that nothing else needs isn't worth starting for a guess.
            if (run or runs) and (run := self._with_guess(sequence, run)):
                runs.append(run)
        if runs:
            self._model.compute(runs)
            self.rounds += 1
        ready = batch
        while ready := [sequence for sequence in ready if self._is_ready(sequence)]:
            self._sample(ready)

    def _next_run(
        self, adapter: Adapter, tokens: list[int], path: list[int], budget: int
    ) -> Run | None:
        """Grow `path` along `tokens`, and say what that leaves to compute."""
        new = self._cache.extend(adapter.root, path, tokens, budget)
        if not new and len(path) == len(tokens) and not self._has_output[path[-1]]:
            new = 1  # it ends inside a longer prompt, whose output was kept only at the end
        if not new:
            return None
        self._has_output[path[-new:]] = False
        self._has_output[path[-1]] = True
        return Run(adapter, tokens[len(path) - new : len(path)], list(path))

    def _with_guess(self, generation: Generation, run: Run | None) -> Run | None:
        """Compute a token that is almost sure to come, such as a move's bracket, a round early.

        It only warms the cache. What is sampled stays the same.
        """
        adapter, tokens, path = generation.adapter, generation.tokens, generation.path
        guess = self._sure_after.get(tokens[-1])
        goes_on = guess not in generation.stop_ids and len(tokens) + 1 < generation.size
        if guess is None or not goes_on or len(path) < len(tokens):
            return run
        ahead = self._next_run(adapter, [*tokens, guess], list(path), 1)
        if run and ahead:  # as one run, they read their keys once
            return Run(adapter, run.tokens + ahead.tokens, ahead.path, outputs=2)
        return run or ahead

    def _is_ready(self, generation: Generation) -> bool:
        if generation.done.done():
            return False
        path, tokens = generation.path, generation.tokens
        self._cache.extend(generation.adapter.root, path, tokens, budget=0)
        return len(path) == len(tokens) and bool(self._has_output[path[-1]])

    def _sample(self, ready: list[Generation]) -> None:
        # The episodes of a group often stand at the same token, and share one row.
        sharing: dict[tuple[int, Sampling], list[Generation]] = {}
        for sequence in ready:
            sharing.setdefault((sequence.path[-1], sequence.sampling), []).append(sequence)
        all_logits = self._model.logits([slot for slot, _ in sharing])
        for logits, ((_, sampling), members) in zip(all_logits, sharing.items(), strict=True):
            temperature, logprobs = sampling.temperature, _logprobs(logits, sampling)
            cumulative = logprobs.exp().cumsum(0, dtype=torch.float64)
            top = logprobs.topk(max(member.alternatives or 1 for member in members))
            likeliest = list(zip(top.indices.tolist(), top.values.tolist(), strict=True))
            sure = likeliest[0][0] if likeliest[0][1] > SURE_LOGPROB else None
            self._sure_after[members[0].tokens[-1]] = sure
            for member in members:
                draw = member.rng.random() * float(cumulative[-1])
                token = (
                    int(torch.searchsorted(cumulative, draw)) if temperature else likeliest[0][0]
                )
                logprob = float(logprobs[token])
                member.append(token)
                member.logprobs.append(logprob)
                alternatives = dict(likeliest[: member.alternatives])
                member.top_logprobs.append({token: logprob} | alternatives)
                if member.stopped or len(member.tokens) == member.size:
                    with suppress(InvalidStateError):  # the caller has gone
                        member.done.set_result(None)


def _logprobs(logits: torch.Tensor, sampling: Sampling) -> torch.Tensor:
    """As vLLM shapes them: by temperature, then top-k, then top-p."""
    logits.div_(max(sampling.temperature, LOWEST_TEMPERATURE) if sampling.temperature else 1)
    if 0 < sampling.top_k < len(logits):
        logits[logits < logits.topk(sampling.top_k).values[-1]] = -math.inf
    if sampling.top_p < 1:
        chances, order = logits.softmax(0).sort(descending=True)
        logits[order[1:][chances.cumsum(0)[:-1] >= sampling.top_p]] = -math.inf
    return logits.log_softmax(0)
