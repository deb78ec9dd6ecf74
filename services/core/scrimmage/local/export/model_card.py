"""The README.md of an exported model: what was trained, how, and what was measured."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from scrimmage.run_folder import StoredJob
from scrimmage.runs.rl_gain import no_rl_note, rl_gain, what_rl_added
from scrimmage.runs.wording import revisions_note
from scrimmage.schema.merge_report import MergeReport
from scrimmage.schema.results import Difference, EvaluationResult, Gain, Result
from scrimmage.spec import JobSpec
from scrimmage.text import printable

HUB_ID = r"[A-Za-z0-9][\w.-]*/[\w.-]+"


def model_card(job: StoredJob, result: Result | None, report: MergeReport, step: int) -> str:
    """`result` is None for any step but the delivered one, which is all that it describes."""
    spec, trained_with = job.spec, result.versions if result else {}
    weights = "A LoRA adapter was merged in" if spec.training.lora else "Every weight was trained"
    steps = result.steps if result else spec.training.steps
    origin = "the weights from before this job's RL"
    if step:
        origin = f"the weights of GRPO step {step} of {steps}"
    versions = [
        (_text(name), _text(trained_with.get(name, "")), report.versions.get(name, ""))
        for name in sorted(trained_with | report.versions)
    ]
    files = result.inputs.items() if result else ()
    inputs = [(_text(field), _text(file.name), _text(file.sha256)) for field, file in files]
    blocks = [
        _front_matter(spec),
        f"# {_text(spec.name or job.id)}",
        f"{_text(spec.model)}, trained by Scrimmage to play "
        f"{_text(spec.game.label)}. These are {origin}. The base model's licence applies to them.",
        "## Results",
        *_results(result),
        "## Use",
        *_usage(spec),
        "## Weights",
        f"{weights}, and the model saved in {report.dtype}. Read back and run in float32 on "
        f"{report.tokens} tokens, its log-probabilities were at most {report.largest_gap:.1e} from "
        "those of the run's own weights."
        + " The results above were measured before the export."
        * bool(result),
        "## Job",
        "A setting that isn't shown had its default.",
        _fenced("json", spec.model_dump_json(indent=2)),
        *([_table(("Field", "File", "SHA-256"), inputs)] if inputs else []),
        "## Versions",
        _table(("Package", "In training", "In the export"), versions),
    ]
    return "\n\n".join(blocks) + "\n"


def _front_matter(spec: JobSpec) -> str:
    fields: dict[str, object] = {
        "library_name": "transformers",
        "pipeline_tag": "text-generation",
        "tags": ["scrimmage", "trl", "grpo"],
    }
    if re.fullmatch(HUB_ID, spec.model):  # the Hub refuses a card that names a folder here
        fields["base_model"] = spec.model
    return "\n".join(["---", *(f"{k}: {json.dumps(v)}" for k, v in fields.items()), "---"])


def _results(result: Result | None) -> Iterator[str]:
    if result is None:
        yield "This card has no scores for this step. `scrimmage eval` measures it."
        return
    added = rl_gain(result)
    if headline := what_rl_added(added) if added else no_rl_note(result):
        yield headline
    tests = [evaluation for evaluation in result.evaluations if evaluation.stage != "train"]
    if not tests:
        yield "The job ran no evaluation, so nothing has been measured."
        return
    if result.revisions:
        yield _text(revisions_note(result.revisions))
    yield from _measures(tests, result.gain)
    for game in tests[-1].by_game:
        yield f"### {_text(game)}"
        gains = {name: g.by_game[game] for name, g in result.gain.items() if game in g.by_game}
        yield from _measures([evaluation.by_game[game] for evaluation in tests], gains)


def _measures(tests: list[EvaluationResult], gains: dict[str, Gain]) -> Iterator[str]:
    last, paired = tests[-1], all(gain.paired for gain in gains.values())
    facts = [
        f"{last.episodes} test games at temperature {last.temperature:g}",
        last.distinct_puzzles and f"on {last.distinct_puzzles} distinct puzzles",
        last.unscored and f"without {last.unscored} more whose grader failed",
        last.opponent and f"against {_text(last.opponent)}, whose forfeits aren't counted as wins",
        "held out from training" if last.held_out else "**not held out** from training",
    ]
    yield (
        f"{', '.join(str(fact) for fact in facts if fact)}. Brackets hold 95% intervals. "
        f"A gain is the mean difference{' on the same seeds' * paired}, in points."
    )
    rows = [
        (
            _sentence(evaluation.stage),
            "{:.1%} ({:.1%} to {:.1%})".format(evaluation.win_rate, *evaluation.win_rate_ci),
            f"{evaluation.invalid_rate:.1%}",
            f"{evaluation.mean_score:.1%}",
        )
        for evaluation in tests
    ]
    # The latest stages first, and so what RL added.
    names = (f"{after.stage}_over_{before.stage}" for after, before in combinations(tests[::-1], 2))
    rows += [
        (
            _sentence(name),
            _points(gain.win_rate),
            _points(gain.invalid_rate),
            _points(gain.mean_score),
        )
        for name in names
        if (gain := gains.get(name))
    ]
    yield _table(("", "Wins", "Invalid moves", "Score"), rows)


def _usage(spec: JobSpec) -> Iterator[str]:
    sampling, budget = spec.sampling, spec.sampling.max_thinking_tokens
    stop = f", stop_strings={list(sampling.stop)!r}, tokenizer=tokenizer" * bool(sampling.stop)
    yield (
        "Send the game's text as user messages, one a turn. By default the model generates as in "
        f"training: at temperature {sampling.temperature:g}, with no top-k or top-p."
        + f" Unlike the code below, training closed a thought after {budget} tokens." * bool(budget)
        + " A stop string ended nothing inside a thought, though it does below." * bool(stop)
        + " It moved by calling the game's tool, which you must pass as `tools`."
        * (sampling.moves == "tool_calls")
        + " Its first message held `sampling.prompt`, from the job below." * bool(sampling.prompt)
    )
    yield _fenced(
        "python",
        f"""from transformers import AutoModelForCausalLM, AutoTokenizer

folder = "."  # this folder
tokenizer = AutoTokenizer.from_pretrained(folder)
model = AutoModelForCausalLM.from_pretrained(folder)
messages = [{{"role": "user", "content": "The game's opening text"}}]
prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
ids = model.generate(**prompt, max_new_tokens={sampling.max_tokens_per_turn}{stop})
print(tokenizer.decode(ids[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True))""",
    )
    yield (
        "Or serve this folder with `vllm serve .`, in 16 bits unless you give it `--dtype`. If the "
        "base model also reads images, add `--language-model-only`."
    )


def _points(gain: Difference) -> str:
    return f"{gain.difference * 100:+.1f} ({gain.ci[0] * 100:+.1f} to {gain.ci[1] * 100:+.1f})"


def _sentence(name: str) -> str:
    return _text(name.replace("_", " ").capitalize())


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


def _text(untrusted: str) -> str:
    """One line that Markdown shows as it is, with no markup and no link made of it."""
    return re.sub(r"[\\`*_\[\]<>|&#~!$:@]", r"\\\g<0>", " ".join(printable(untrusted).split()))


def _fenced(language: str, code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{printable(code)}\n{fence}"
