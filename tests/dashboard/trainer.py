"""What a trainer would leave in a run folder."""

from scrimmage.schema.events import Finished
from tests.api.harness import transcript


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
