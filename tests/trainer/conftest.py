import aiohttp
import pytest

from scrimmage.remote.game_check import check_job
from scrimmage.spec import JobSpec
from scrimmage_trainer.clients.env import EnvClient
from scrimmage_trainer.clients.sampler import SamplerClient
from scrimmage_trainer.rollout.env_setup import ConnectedEnv
from tests.support import tiny_job
from tests.tiny_model import tiny_tokenizer


@pytest.fixture
async def make_runner(tiny_model, env_url, sampler):
    """A runner on the real env and sampler."""
    running_env = env_url
    async with aiohttp.ClientSession() as session:

        def make(
            env_url=env_url,
            sampler_url=sampler.url,
            context_length=2048,
            warn=print,
            tokenizer=None,
            **sections,
        ):
            spec = JobSpec.parse(tiny_job(tiny_model, **sections))
            stages = {
                name: check_job(spec.at_stage(stage), running_env)[spec.game.id]
                for stage, name in enumerate(spec.stage_games)
            }
            connected_env = ConnectedEnv(
                spec, EnvClient(session, env_url, spec, warn), check_job(spec, running_env), stages
            )
            client = SamplerClient(session, sampler_url, warn)
            return connected_env.runner(
                client, tokenizer or tiny_tokenizer(), [], context_length, int
            )

        yield make
