"""What a trainer would leave in a run folder."""

from scrimmage.runs.scorecards import SCORECARDS, SCORECARDS_FILE, gains
from scrimmage.schema.events import Evaluated, Finished
from tests.api.harness import RESULT, transcript
from tests.comparisons import scorecard


def keep(service, job_id, stage, number, *turns, **fields):
    episode = transcript(stage, number, 0).model_copy(update={"turns": list(turns), **fields})
    service.attempt(job_id).episodes.mkdir(exist_ok=True)
    path = service.attempt(job_id).episodes / f"{number:07}-{stage}.jsonl"
    with path.open("a") as file:
        file.write(episode.model_dump_json() + "\n")


def end(service, job_id, **verdict):
    service.write(job_id, Finished(**verdict))
    service.set_state(job_id, "ended")
    service.round()


def finish(service, job_id, tests, checks, **fields):
    """Ends a job that won, of 100, `tests` by stage and `checks` by step of the eval split."""
    best = max(checks, key=checks.get)
    cards = [
        *(scorecard(wins, stage, 0) for stage, wins in tests.items() if stage != "final"),
        *(scorecard(wins, step=number) for number, wins in checks.items()),
        scorecard(tests["final"], "final", best),
    ]
    found = {
        "best_step": best,
        "steps": max(checks),
        "evaluations": [card.summary for card in cards],
        "gain": gains(cards),
        **fields,
    }
    service.write(job_id, *(Evaluated(evaluation=card.summary) for card in cards))
    run = service.run(job_id)
    (run.attempt(1).path / SCORECARDS_FILE).put(SCORECARDS.dump_json(cards))
    run.result_file.put(RESULT.model_copy(update=found).model_dump_json().encode())
    end(service, job_id, status="succeeded")
