import asyncio

import pytest

from scrimmage.process.children import free_port, module_command, running
from scrimmage_trainer.clients import retries
from scrimmage_trainer.clients.retries import TransientError
from scrimmage_trainer.clients.sampler import _read_reply
from scrimmage_trainer.errors import GameError, OutageError
from tests.models import load_reference, reply_logprobs, write_random_adapter
from tests.tiny_model import tiny_tokenizer
from tests.trainer.helpers import says, trajectory, turn

SECRET_7 = {"id": "guess-the-number", "options": {"secret": 7}}


def test_game_text_is_masked_from_the_loss():
    played = trajectory(turn(context=[], reply=[1, 2, 3]), turn(context=[9] * 5, reply=[4, 5]))
    assert "".join(map(str, played.loss_mask)) == "1110000011"


async def test_only_the_moves_of_a_real_game_are_trained(make_runner):
    runner = make_runner(game=SECRET_7)
    played = await runner.play("train", 0, says(runner, "[3]", "oops", "[7]"))
    assert (played.outcome, played.invalid_rate) == ("win", pytest.approx(1 / 3))
    trained = [token for token, bit in zip(played.ids, played.loss_mask, strict=True) if bit]
    assert tiny_tokenizer().decode(trained) == "[3]<|im_end|>oops<|im_end|>[7]<|im_end|>"
    assert played.turns[1].observation == "higher"


async def test_a_cut_off_turn_is_closed_by_tokens_that_are_not_trained(make_runner, tiny_model):
    runner = make_runner()
    played = await runner.play("train", 0, runner.model_policy(tiny_model, 1.0, 0))
    first, end_of_turn = played.turns[0], tiny_tokenizer().eos_token_id
    end = len(first.context) + len(first.reply.ids)
    assert first.reply.cut_off
    assert (played.ids[end], played.loss_mask[end - 1 : end + 1]) == (end_of_turn, [1, 0])


async def test_four_histories_of_a_group_each_continue_their_own(make_runner, tiny_model):
    runner, reference = make_runner(), load_reference(tiny_model)
    policies = [runner.model_policy(tiny_model, 1.0, n) for n in range(4)]
    group = await asyncio.gather(*(runner.play("train", 5, policy) for policy in policies))
    assert len({tuple(episode.turns[0].reply.ids) for episode in group}) == 4
    assert len({episode.puzzle for episode in group}) == 1
    for played in group:
        last = played.turns[-1].reply
        expected = reply_logprobs(reference, played.ids[: -len(last.ids)], last.ids)
        assert len(played.turns) > 1
        assert last.logprobs == pytest.approx(expected, abs=1e-4)


async def test_running_out_of_turns_or_context_is_a_forfeit(make_runner, tiny_model):
    runner = make_runner(game=SECRET_7, sampling={"max_turns": 2})
    played = await runner.play("train", 0, says(runner, "[6]", "[8]"))
    assert (played.outcome, played.score, len(played.turns)) == ("forfeit", 0, 2)

    room = len(played.turns[0].context) + 2
    runner = make_runner(context_length=room)
    played = await runner.play("train", 0, runner.model_policy(tiny_model, 1.0, 0))
    assert (played.outcome, len(played.ids)) == ("forfeit", room)


async def test_an_episodes_token_limit_counts_all_after_the_opening(make_runner, tiny_model):
    runner = make_runner(sampling={"max_turns": 2})
    whole = await runner.play("train", 0, runner.model_policy(tiny_model, 1.0, 0))
    limit = len(whole.ids) - len(whole.turns[0].context) - 2
    runner = make_runner(sampling={"max_tokens_per_episode": limit})
    played = await runner.play("train", 0, runner.model_policy(tiny_model, 1.0, 0))
    assert (played.ids, played.turns[-1].reply.cut_off) == (whole.ids[:-2], True)

    runner = make_runner(sampling={"max_tokens_per_episode": 4})
    played = await runner.play("train", 0, runner.model_policy(tiny_model, 1.0, 0))
    assert (played.outcome, played.out_of_tokens, sum(played.loss_mask)) == ("forfeit", True, 4)


@pytest.mark.parametrize(
    ("prompt", "shown"),
    [("Be {brief}.\n", "Be {brief}.\n\nGuess my"), ("<{observation}> Go.", "[number].> Go.")],
)
async def test_the_jobs_prompt_joins_the_opening_only(make_runner, prompt, shown):
    runner = make_runner(game=SECRET_7, sampling={"prompt": prompt})
    first, second = (await runner.play("train", 0, says(runner, "[3]", "[7]"))).turns
    decode = tiny_tokenizer().decode
    assert shown in decode(first.context)
    assert "user\nhigher<|im_end|>" in decode(second.context)
    assert first.observation.startswith("Guess my")


async def test_an_episode_that_the_env_cannot_play_is_not_scored(make_runner):
    runner = make_runner()
    assert isinstance(await runner.play("train", 0, says(runner, "x" * 300_000)), GameError)


@pytest.mark.slow
async def test_a_game_goes_on_unchanged_when_the_env_and_sampler_restart(
    make_runner, tiny_model, sampler, tmp_path
):
    adapter = write_random_adapter(tiny_model, sampler.adapters_dir)
    steady = make_runner()
    expected = await steady.play("train", 3, steady.model_policy(adapter, 1.0, 0))

    env_port, sampler_port = free_port(), free_port()
    runner = make_runner(f"http://127.0.0.1:{env_port}", f"http://127.0.0.1:{sampler_port}")
    env_command = module_command("scrimmage_env", "--port", env_port)
    sampler_command = module_command(
        "scrimmage_vllm",
        *("--engine", "transformers", "--model", tiny_model, "--port", sampler_port),
        *("--adapters-dir", sampler.adapters_dir),
    )
    first_reply, both_killed = asyncio.Event(), asyncio.Event()

    async def policy(prompt, position):
        reply = await runner.model_policy(adapter, 1.0, 0)(prompt, position)
        first_reply.set()
        await both_killed.wait()
        return reply

    playing = asyncio.create_task(runner.play("train", 3, policy))
    for until in (first_reply.wait(), playing):
        with (
            running("env", env_command, tmp_path / "env.log") as env,
            running("sampler", sampler_command, tmp_path / "sampler.log") as engine,
        ):
            await until
            env.process.kill()
            engine.process.kill()
        both_killed.set()
    assert playing.result().ids == expected.ids
    assert playing.result().outcome == expected.outcome


@pytest.mark.parametrize("service", ["env", "sampler"])
async def test_a_service_that_stays_down_is_never_a_loss(
    make_runner, tiny_model, monkeypatch, service
):
    monkeypatch.setenv("SCRIMMAGE_OUTAGE_SECONDS", "2")
    monkeypatch.setattr(retries, "QUIET_SECONDS", 0)
    warnings, nowhere = {}, f"http://127.0.0.1:{free_port()}"
    runner = make_runner(warn=warnings.setdefault, **{f"{service}_url": nowhere})
    with pytest.raises(OutageError, match=service):
        await runner.play("train", 0, runner.model_policy(tiny_model, 1.0, 0))
    assert list(warnings) == [f"{service}_unavailable"]


def test_an_aborted_request_is_retried_rather_than_played():
    with pytest.raises(TransientError):
        _read_reply({"finish_reason": "abort", "token_ids": [5]})
