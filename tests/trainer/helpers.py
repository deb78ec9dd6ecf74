import json
import subprocess

from scrimmage_trainer.episode import Completion, Trajectory, Turn
from tests.support import SCRIMMAGE


def turn(context=(5,), reply=(6,), logprobs=None, top_logprobs=(), invalid=False, signals=None):
    sampled = Completion(list(reply), logprobs or [0.0] * len(reply), list(top_logprobs))
    return Turn("", list(context), sampled, "", invalid, signals or {})


def trajectory(*turns, outcome="loss", score=0.0):
    return Trajectory(list(turns), "", outcome, score)


def says(runner, *moves):
    remaining = iter(moves)

    async def policy(prompt, position):
        ids = runner.chat.encode_reply(next(remaining))
        return Completion(ids, [0.0] * len(ids))

    return policy


def train_command(folder, job, *flags):
    (folder / "input.json").write_text(json.dumps(job))
    return [*SCRIMMAGE, "train", folder / "input.json", "--output-dir", folder / "run", *flags]


def on(env_url, sampler):
    return [
        "--env-url",
        env_url,
        "--vllm-server-url",
        sampler.url,
        "--adapters-dir",
        sampler.adapters_dir,
    ]


def run_command(command):
    return subprocess.run(command, capture_output=True, text=True)


def events_of(run, kind):
    return [event for _, event in run.events() if event.type == kind]


# A random model makes no valid move, but some of its replies end before the limit and some don't.
WITHOUT_A_WARM_START = {
    "warm_start": {"episodes": 0},
    "sampling": {"max_tokens_per_turn": 100, "max_turns": 1},
    "rewards": {"cut_off": -1},
    "training": {"num_generations": 16, "groups_per_step": 1},
    "evaluation": {"every": 3, "episodes": 2},
}

# The same in fewer tokens: any of these letters ends a reply, and a short reply pays.
BABBLE = {
    "warm_start": {"episodes": 0},
    "sampling": {"max_tokens_per_turn": 12, "stop": list("abcdefghijklmnop")},
    "rewards": {"tokens": -0.01},
    "training": {"num_generations": 3, "groups_per_step": 1},
}
