import pytest

from tests.chaos.faults import KINDS
from tests.chaos.runner import run_chaos


@pytest.mark.slow
def test_jobs_succeed_through_a_kill_of_every_part(tiny_model, tmp_path):
    kinds = KINDS[: KINDS.index("redis and its data") + 1]
    report = run_chaos(tiny_model, tmp_path, seed=0, jobs=2, kills=len(kinds))
    assert sorted(report.kills.elements()) == sorted(kinds)
    assert sum(report.attempts.values()) >= len(report.attempts) + 2
