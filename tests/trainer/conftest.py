import aiohttp
import pytest

from scrimmage.game_check import check_job
from scrimmage.spec import JobSpec
from scrimmage_trainer.env_client import EnvClient
from scrimmage_trainer.sampler_client import SamplerClient
from scrimmage_trainer.venue import Venue
from tests.support import tiny_job
from tests.tiny_model import tiny_tokenizer


@pytest.fixture
async def make_arena(tiny_model, env_url, sampler):
    """An arena on the real env and sampler."""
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
            venue = Venue(
                spec, EnvClient(session, env_url, spec, warn), check_job(spec, running_env)
            )
            client = SamplerClient(session, sampler_url, warn)
            return venue.arena(client, tokenizer or tiny_tokenizer(), [], context_length, int)

        yield make
