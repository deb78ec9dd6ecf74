import aiohttp
import pytest

from scrimmage.spec import JobSpec
from scrimmage_trainer.arena import Arena
from scrimmage_trainer.chat import ChatFormat
from scrimmage_trainer.env_client import EnvClient
from scrimmage_trainer.sampler_client import SamplerClient
from tests.support import tiny_job
from tests.tiny_model import tiny_tokenizer


@pytest.fixture
async def make_arena(tiny_model, env_url, sampler):
    """An arena on the real env and sampler."""
    async with aiohttp.ClientSession() as session:

        def make(
            env_url=env_url, sampler_url=sampler.url, context_length=2048, warn=print, **sections
        ):
            spec = JobSpec.parse(tiny_job(tiny_model, **sections))
            env, client = (
                EnvClient(session, env_url, spec, warn),
                SamplerClient(session, sampler_url, warn),
            )
            return Arena(
                spec, env, client, ChatFormat(tiny_tokenizer(), {}), context_length, lambda: None
            )

        yield make
