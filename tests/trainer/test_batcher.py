import asyncio
from unittest import mock

from scrimmage_trainer.clients.batcher import LONGEST_WAIT, MAX_BATCH, Batcher


async def test_a_batch_has_one_key_and_a_limit_on_its_count_and_size():
    sent = []

    async def send(key, questions):
        sent.append((key, len(questions)))
        yield [(at, (key, question)) for at, question in enumerate(questions)][::-1]

    batcher = Batcher(send, max_size=10)
    asked = [("many", n, 0) for n in range(MAX_BATCH + 1)] + [("large", n, 5) for n in range(3)]
    answers = await asyncio.gather(*(batcher.ask(*question) for question in asked))
    assert answers == [question[:2] for question in asked]
    assert sorted(sent) == [("large", 1), ("large", 2), ("many", 1), ("many", MAX_BATCH)]


async def test_a_batch_is_hung_up_on_once_nobody_waits_for_it():
    sent, may_answer, hung_up = asyncio.Queue(), asyncio.Event(), asyncio.Event()

    async def send(_, questions):
        try:
            sent.put_nowait(questions)
            await may_answer.wait()
            yield [(1, "answer")]
            await asyncio.Event().wait()
        finally:
            hung_up.set()

    batcher = Batcher(send)
    early, late, patient = (asyncio.create_task(batcher.ask(None, n)) for n in range(3))
    await asyncio.sleep(0)
    early.cancel()
    assert await sent.get() == [1, 2]
    late.cancel()
    await asyncio.wait([late])
    may_answer.set()
    assert await patient == "answer"
    await asyncio.wait_for(hung_up.wait(), 10)


async def test_a_batch_that_all_have_left_starts_no_task():
    loop, started = asyncio.get_running_loop(), []
    asking = asyncio.create_task(Batcher(print).ask(None, 0))
    await asyncio.sleep(0)
    asking.cancel()
    await asyncio.wait([asking])
    with mock.patch.object(asyncio, "create_task", started.append):
        loop.call_later(LONGEST_WAIT, (later := asyncio.Event()).set)  # timers run in order
        await later.wait()
    assert started == []
