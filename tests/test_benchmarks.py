"""The benchmarks' own arithmetic and bookkeeping. Nothing here is timed."""

import json

import pytest
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks import Measurement, _cache
from benchmarks.__main__ import as_row, save
from benchmarks._jobs import DEMO
from benchmarks._stock_play import StockPlayer
from benchmarks._wordle import GENERATIONS, variety
from benchmarks.time_to_target import compare
from scrimmage.spec import JobSpec
from scrimmage_trainer.rollout.chat_format import ChatFormat
from scrimmage_trainer.rollout.rewards import reward


def test_results_keep_the_rows_that_a_run_did_not_measure(tmp_path):
    file = tmp_path / "results.json"
    for name, ours in (("a", 1), ("b", 2), ("a", 3)):
        save(Measurement(name, ours, 1, "turns/s"), file)
    rows = json.loads(file.read_text())
    assert [(row["name"], row["speedup"]) for row in rows] == [("a", 3), ("b", 2)]


def test_the_cache_is_keyed_by_settings_and_keeps_nothing_half_made(tmp_path, monkeypatch):
    monkeypatch.setattr(_cache, "CACHE", tmp_path)
    with pytest.raises(ZeroDivisionError):
        _cache.cached_json("x", {"size": 1}, lambda: 1 / 0)
    assert not list(tmp_path.iterdir())
    assert _cache.cached_json("x", {"size": 1}, lambda: "first") == "first"
    assert _cache.cached_json("x", {"size": 1}, lambda: "again") == "first"
    assert _cache.cached_json("x", {"size": 2}, lambda: "other") == "other"


def test_a_turn_repeats_only_the_same_game_so_far_in_the_same_group():
    alike = [["a", "b"]] * GENERATIONS
    apart = [["a" * (n + 1), "b"] for n in range(GENERATIONS)]
    assert variety(alike)["distinct"] == variety(alike * 2)["distinct"] == 100 / GENERATIONS
    assert variety(apart) == {"distinct": 100, "length": 2}


def test_a_missed_target_never_counts_in_our_favour():
    fast, slow = {"seconds": 10, "reached": True}, {"seconds": 40, "reached": True}
    capped = {"seconds": 60, "reached": False}
    assert compare([fast, fast], [slow, slow]).speedup == 4
    stock_missed = compare([fast, fast], [slow, capped])
    assert stock_missed.speedup == 5 and "stock stopped short in 1" in stock_missed.unit
    we_missed = as_row(compare([fast, capped], [capped, capped]))
    assert (we_missed["ours"], we_missed["speedup"]) == (None, 0)


def test_the_stock_side_plays_by_the_demos_rules_and_rewards(tiny_model):
    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    lora = LoraConfig(target_modules="all-linear")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(tiny_model), lora)
    game = {"id": "guess-the-number", "options": {"secret": 7}}
    weights = {"win": 1, "score": 0, "invalid": 0, "forfeit": -2, "contradicts": -3, "cut_off": -8}
    spec, chat = JobSpec.parse(DEMO | {"game": game, "rewards": weights}), ChatFormat(tokenizer, {})
    contradicting = [chat.encode_reply(move) for move in ("[10]", "[12]", "[7]")]
    rambling = [chat.encode_reply("no"), chat.encode_reply("no")[:-1]]
    recording = [[list(enumerate(contradicting)), list(enumerate(rambling))]]
    played = StockPlayer(spec, model, tokenizer).replay(recording, sample=False)
    assert [episode.outcome for episode in played] == ["win", "forfeit"]
    assert [reward(episode, spec.rewards) for episode in played] == [1 - 3 / 3, -2 - 8 / 2]
