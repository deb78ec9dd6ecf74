import pytest

from scrimmage.process import cpu


@pytest.mark.parametrize(
    ("share", "used", "idle", "threads"),
    [
        (1, 1.0, 0.95, 2),  # the other program waits
        (1, 1.9, 0.05, 2),  # and still does
        (1, 1.33, 0.0, 1),  # it has woken: three threads share two cores
        (1, 1.0, 0.5, 1),  # half a core is no use
        (8, 0.2, 0.0, 8),
        (8, 8.0, 4.0, 12),
    ],
)
def test_whole_idle_cores_are_borrowed_and_handed_back(share, used, idle, threads):
    assert cpu.threads_to_use(share, used, idle) == threads


@pytest.mark.parametrize(("setting", "expected"), [("1", [2, 1]), ("", [])])
def test_threads_follow_the_clocks_only_where_borrowing_is_on(monkeypatch, setting, expected):
    clocks, chosen = iter([(0, 0, 0), (1, 1, 1), (2, 3, 1), (3, 4.3, 1)]), []
    monkeypatch.setenv(cpu.BORROW_VARIABLE, setting)
    monkeypatch.setattr(cpu.SpareCores, "_clocks", lambda _: next(clocks))
    monkeypatch.setattr(cpu.os, "sched_getaffinity", lambda _: {0, 1})
    spare = cpu.SpareCores(chosen.append)
    for _ in range(3):
        spare.adjust()
    assert chosen == expected


def test_products_stay_in_float32_whichever_library_makes_them():
    import torch

    cpu.prefer_onednn(torch)
    # Rounded to bfloat16, each of these would be 1.
    rows = torch.full((256, 256), 1 + 2**-12)
    assert torch.equal(rows @ torch.eye(256), rows)
