"""Helpers for the env's tests."""

import os
from contextlib import contextmanager

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic_core import to_json

from scrimmage.process.children import free_port, module_command, running
from scrimmage.schema.env import CALLER_HEADER, Position
from scrimmage_env import nltk_data
from scrimmage_env.runtime.replay import Replayer, Task
from scrimmage_env.textarena.catalogue import catalogue


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_nltk_data():
    require(nltk_data.is_installed(), "NLTK_DATA doesn't point at NLTK's data")


def require_data_of(game_id):
    """By the catalogue, as some of TextArena's games read NLTK's data on import."""
    if (entry := catalogue().get(game_id)) and entry.nltk:
        require_nltk_data()


def position(game, actions=(), *, seed=0, split="train", script=None, replayer=None, **options):
    """Played in this process, by the code that a worker runs."""
    task = Task(to_json(options), split, seed, list(actions), script)
    return Position.model_validate((replayer or Replayer(1)).position(game, task))


def scripted_episode(game, script, **settings):
    """The script's moves, and the position that they end in."""
    actions, replayer = [], Replayer(1)
    while not (now := position(game, actions, script=script, replayer=replayer, **settings)).done:
        actions.append(now.scripted_move)
    return actions, now


def episode(game, *actions, seed=0, **rest):
    return {"game": game, "seed": seed, "actions": list(actions), **rest}


class Env:
    def __init__(self, url, pid=None):
        self.url, self.pid = url, pid
        self.ws_url = url.replace("http", "ws")
        self.http = httpx.Client(base_url=url, timeout=120, trust_env=False)

    def play(self, *episodes, caller=""):
        headers = {CALLER_HEADER: caller} if caller else {}
        response = self.http.post("/v1/play", json={"episodes": episodes}, headers=headers)
        return response.raise_for_status().json()["results"]

    def check(self, game, **options):
        response = self.http.post("/v1/games/check", json={"game": game, "options": options})
        return response.raise_for_status().json()

    def games(self):
        return {game["id"]: game for game in self.http.get("/v1/games").json()["data"]}

    def samples(self):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        named = (sample for sample in self.samples() if sample.name == f"scrimmage_env_{name}")
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    def workers(self):
        return psutil.Process(self.pid).children()


@contextmanager
def started_env(folder, **variables):
    port = free_port()
    command = module_command("scrimmage_env", "--host", "127.0.0.1", "--port", port)
    with running("env", command, folder / f"env-{port}.log", variables) as child:
        env = Env(f"http://127.0.0.1:{port}", child.process.pid)
        child.wait_until_healthy(f"{env.url}/readyz")
        with env.http:
            yield env


def error_code(result):
    return result.get("error", {}).get("code")
