"""Make every check of a job that needs no model, and report all that they find at once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

from scrimmage.datasets.hub import with_hub_files
from scrimmage.errors import JobError, Problem, ScrimmageError
from scrimmage.local.envs import checked_env, needs_shared_env, scratch_own_env
from scrimmage.local.inputs import check_inputs, copied_inputs
from scrimmage.remote.game_warnings import game_warnings
from scrimmage.spec import JobSpec
from scrimmage.spec.findings import Findings
from scrimmage.spec.inputs import code_fields, file_fields


def review(spec: JobSpec, env_url: str | None, findings: Findings) -> list[str]:
    """Raises `JobError` with `findings` and all else that is wrong, or gives notes for the user."""
    notes: list[str] = []
    has_env, own_env_url = find_spec("textarena"), None
    with ExitStack() as stack:
        with _stage(findings):
            spec = spec if findings.doubts("dataset") else with_hub_files(spec)
        inputs = stack.enter_context(copied_inputs(spec, findings=findings))
        with _stage(findings):
            notes += check_inputs(spec, inputs, with_rows=not findings.doubts("dataset"))
        code = {field for field, file in file_fields(spec).items() if file.kind == "code"}
        if has_env and inputs.read().keys() >= code:
            with _stage(findings):
                own_env_url, _ = stack.enter_context(scratch_own_env(spec, inputs))
        elif code_fields(spec):
            notes.append("The code wasn't checked: that needs it here, and the 'env' extra.")
        if has_env or env_url or not needs_shared_env(spec):
            with _stage(findings):
                games = stack.enter_context(checked_env(spec, env_url, own_env_url)).games
                notes += [f"Warning: {warning.message}" for warning in game_warnings(spec, games)]
        else:
            notes.append("The game wasn't checked: that needs the 'env' extra, or --env-url.")
    findings.raise_any()
    return notes


@contextmanager
def _stage(findings: Findings) -> Iterator[None]:
    """A check that can't be made, as of an env that is down, hides no other's problems."""
    try:
        yield
    except JobError as error:
        findings.add(error.problems)
    except ScrimmageError as error:
        findings.add([Problem("", str(error))])
