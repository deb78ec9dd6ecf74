"""Groups on the real env, played by policies whose outcomes the test decides."""

import asyncio

import pytest

from scrimmage.errors import ScrimmageError
from scrimmage_trainer.episode import Completion
from scrimmage_trainer.rollout.early_stop import NothingLeftToLearnError
from scrimmage_trainer.rollout.groups import GroupQueue

ONE_GUESS_AT_7 = {"id": "guess-the-number", "options": {"secret": 7, "guesses": 1}}


@pytest.fixture
async def make_queue(make_runner):
    queues = []

    async def make(move, step=0, index=0, **training):
        """`move(seed, generation)` is what an episode plays."""
        runner = make_runner(game=ONE_GUESS_AT_7, training={"steps": 100} | training)

        def model_policy(adapter, temperature, randomness, top_logprobs, affinity):
            async def policy(prompt, position):
                said = move(*randomness)
                ids = runner.chat.encode_reply(said if isinstance(said, str) else await said)
                return Completion(ids, [0.0] * len(ids))

            return policy

        runner.model_policy = model_policy
        warnings = []
        queues.append(GroupQueue(runner, step, index, 0, lambda *warning: warnings.append(warning)))
        await queues[-1].use("adapter", step)
        return queues[-1], warnings

    yield make
    for queue in queues:
        await queue.close()


def mixed(seed, generation):
    return "[7]" if generation else "[1]"


async def test_a_step_is_whole_groups_and_ties_are_replaced(make_queue):
    queue, _ = await make_queue(lambda seed, n: mixed(seed, n) if seed % 3 == 0 else "[1]")
    groups = await queue.next_step()
    assert [(group.seed, group.has_signal) for group in groups] == [
        (0, True),
        (1, False),
        (2, False),
        (3, True),
    ]
    assert {len(group.trajectories) for group in groups} == {4}


@pytest.mark.parametrize("max_staleness", [0, 2])
async def test_no_group_is_older_than_allowed_or_thrown_away(make_queue, max_staleness):
    queue, _ = await make_queue(mixed, step=4, index=50, steps=10, max_staleness=max_staleness)
    seeds, ages = [], []
    for done in range(4, 10):
        groups = await queue.next_step()
        seeds += [group.seed for group in groups]
        ages += [done - group.version for group in groups]
        in_use = await queue.use("adapter", done + 1)
    assert seeds == list(range(50, 62))
    assert max(ages) == max_staleness
    assert in_use == {10}


async def test_behind_a_slow_episode_all_is_played_that_staleness_allows(make_queue):
    """Two groups in three tie, so far more are replaced than `max_tied_groups`."""
    others_played, seeds = asyncio.Event(), set()

    async def move(seed, n):
        seeds.add(seed)
        if seed == 3 * 15:
            others_played.set()
        if (seed, n) == (0, 0):
            await others_played.wait()
        return mixed(seed, n) if seed % 3 == 0 else "[1]"

    queue, _ = await make_queue(move, max_staleness=7, max_tied_groups=16)
    async with asyncio.timeout(60):
        groups = [group for _ in range(8) for group in await queue.next_step()]
    assert [group.seed for group in groups] == sorted(seeds) == list(range(3 * 15 + 1))


@pytest.mark.parametrize(
    ("move", "cure"), [("no idea", "warm_start.episodes"), ("[1]", "sampling.temperature")]
)
async def test_endless_lost_ties_warn_and_then_fail_with_a_cure(make_queue, move, cure):
    queue, warnings = await make_queue(lambda *_: move, max_tied_groups=8)
    with pytest.raises(ScrimmageError, match=f"8 groups in a row.*{cure}"):
        await queue.next_step()
    assert warnings[0][0] == "tied_groups"
    assert "4 groups in a row" in warnings[0][1]


@pytest.mark.parametrize(("lost_seed", "reason"), [(None, "solved"), (5, "converged")])
async def test_endless_won_ties_end_the_job_early(make_queue, lost_seed, reason):
    queue, warnings = await make_queue(
        lambda seed, _: "[1]" if seed == lost_seed else "[7]", max_tied_groups=8
    )
    with pytest.raises(NothingLeftToLearnError, match=reason):
        await queue.next_step()
    assert not warnings


async def test_unplayable_episodes_leave_the_group_and_endless_ones_fail(make_queue):
    too_long = "x" * 200_001
    queue, warnings = await make_queue(lambda seed, n: too_long if n == 3 else mixed(seed, n))
    group = (await queue.next_step())[0]
    assert (len(group.rewards), len(group.faults), warnings[0][0]) == (3, 1, "game_error")

    queue, _ = await make_queue(lambda *_: too_long, num_generations=2, max_tied_groups=2)
    with pytest.raises(ScrimmageError, match="couldn't be played"):
        await queue.next_step()


async def test_the_largest_job_has_tasks_for_one_step_of_groups_and_the_episodes_in_play(
    make_queue, monkeypatch
):
    monkeypatch.setattr("scrimmage_trainer.rollout.groups.MAX_EPISODES_IN_FLIGHT", 2048)
    await make_queue(mixed, groups_per_step=1024, num_generations=256, max_staleness=6)
    for _ in range(10):  # enough for all that can start to start, and too few for any to end
        await asyncio.sleep(0)
    assert 3 * 1024 <= len(asyncio.all_tasks()) < 5 * 1024
