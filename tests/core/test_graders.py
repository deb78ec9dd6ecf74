import asyncio
import json
import math
import re

import psutil
import pytest
from ruamel.yaml import YAML

from scrimmage.errors import JobError
from scrimmage.graders import Grade, GraderError, Grading, check_item
from scrimmage.graders.grading import MAX_JUDGE_CALLS
from scrimmage.schema.grade import GradeFailure, GradeReply
from scrimmage.spec import JobSpec
from scrimmage.spec.grader import default_grader, signals
from scrimmage.spec.judges import judge_problems
from scrimmage.template import TemplateError
from tests.support import ROOT

REPLY, ANSWER = "{{ sample.output_text }}", "{{ item.answer }}"
COMPARED = {"input": REPLY, "reference": ANSWER}
EQUAL = {"type": "string_check", "operation": "eq"} | COMPARED
MATH = {"type": "math", "reference": ANSWER}
JSON = {"type": "json", "reference": ANSWER}
PYTHON = {"type": "python", "source": "def grade(sample, item): ...", "retries": 0}
ASKED = {"model": "judge", "input": [{"role": "user", "content": f"{ANSWER} | {REPLY}"}]}
SCORE = {"type": "score_model", "retries": 0} | ASKED
LABEL = SCORE | {"type": "label_model", "labels": ["kind", "unkind"], "passing_labels": ["kind"]}
CONTACT = {
    "type": "multi",
    "graders": {
        "city": {
            "name": "city_grader",
            "type": "text_similarity",
            "input": "{{sample.output_json.city}}",
            "reference": "{{item.city}}",
            "evaluation_metric": "fuzzy_match",
            "pass_threshold": 0.9,
        },
        "code": EQUAL | {"input": "{{sample.output_json.code}}", "reference": "{{item.code}}"},
    },
    "calculate_output": "(city + code) / 2",
}


def job(grader, **fields):
    return JobSpec.parse({"dataset": {"file": "a.csv", "prompt": "?"}, "grader": grader} | fields)


def multi(formula, **parts):
    return {"type": "multi", "graders": parts, "calculate_output": formula}


async def grade(grader, reply, answer="a", judge=None, run_python=None, **item):
    async with Grading(job(grader).grader, judge, run_python) as grading:
        return await grading.grade(reply, {"answer": answer} | item)


def answering(*answers):
    """Stands for a judge or an env, and keeps what it was asked."""

    async def ask(question):
        ask.asked.append(question)
        return answers[len(ask.asked) - 1]

    ask.asked = []
    return ask


@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        ("eq", [1, 0, 0, 0, 0]),
        ("ne", [0, 1, 1, 1, 1]),
        ("neq", [0, 1, 1, 1, 1]),
        ("like", [1, 0, 1, 0, 0]),
        ("ilike", [1, 1, 1, 1, 0]),
        ("ieq", [1, 1, 0, 0, 0]),
    ],
)
async def test_string_check(operation, expected):
    replies = ["Oslo", " oslo\n", "It is Oslo.", "Rome or OSLO", "Osl"]
    grades = [await grade(EQUAL | {"operation": operation}, reply, "Oslo") for reply in replies]
    assert grades == [Grade(value, bool(value)) for value in expected]


async def test_the_default_grader_pays_for_the_answer_alone():
    grading = Grading(default_grader(ANSWER))
    replies = ["<think>Bergen?</think> OSLO\n", "Oslo Rome Bergen", "<think>Oslo", ""]
    grades = [await grading.grade(reply, {"answer": "Oslo"}) for reply in replies]
    assert [grade.score for grade in grades] == [1, 0, 0, 0]


@pytest.mark.slow
async def test_text_similarity_gives_each_metric_its_value():
    # Worked by hand. Of 6 words the first 5 match, and so do 4/5 pairs, 3/4 triples and so on.
    expected = {
        "fuzzy_match": 10 / 11,
        "bleu": (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25,
        "gleu": (5 + 4 + 3 + 2) / (6 + 5 + 4 + 3),
        "meteor": 5 / 6 * (1 - 0.5 * (1 / 5) ** 3),
        "rouge_l": 5 / 6,
    } | {f"rouge_{n}": (6 - n) / (7 - n) for n in range(1, 6)}
    parts = {m: {"type": "text_similarity", "evaluation_metric": m} | COMPARED for m in expected}
    async with Grading(job(multi("bleu", **parts)).grader) as grading:
        near = await grading.grade("a b c d é x", {"answer": "a b c d é f"})
        empty = await grading.grade("", {"answer": "a b c d é f"})
    assert near.parts == pytest.approx(expected)
    assert empty.parts == dict.fromkeys(expected, 0)


async def test_math_compares_values_and_survives_an_endless_one():
    cases = [
        (r"So it is \boxed{0.5}.", r"\frac{1}{2}", 1),
        ("Altogether she has 1,200 apples.", 1200, 1),
        (r"$1 + x^2 + 2x$", "(x+1)^2", 1),
        (r"\boxed{3}", r"Adding up gives $\boxed{3}$.", 1),
        (r"\boxed{13}", 12, 0),
        ("", 12, 0),
        (r"\boxed{0.00001}", 0.00001, 1),
    ]
    before = set(psutil.Process().children())
    async with Grading(job(MATH).grader) as grading:
        for reply, answer, expected in cases:
            assert (await grading.grade(reply, {"answer": answer})).score == expected, reply
        grading.grader = job(MATH | {"timeout_seconds": 0.2, "retries": 0}).grader
        with pytest.raises(GraderError, match=r"no grade in 0\.2 s"):
            await grading.grade(r"\boxed{9^{9^{9^{9}}}}", {"answer": 12})
        assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"at": {"m": 30.0, "h": 1}, "who": "Ann"}', 1),
        ('```json\n{"who": "Ann", "at": {"h": 1, "m": 30}, "extra": null}\n```', 1),
        ('{"who": "Ann", "at": {"h": true, "m": 30}}', 2 / 3),
        ('{"who": "Ann"}', 1 / 3),
        ('{"who": "Ann", "at": {"h": 1, "m": 30}, "made": 1, "up": 2}', 3 / 5),
        ("{}", 0),
        ('["Ann"]', 0),
        ('Sure! {"who": "Ann"}', 0),
        ('{"who": "Ann", "at": NaN}', 0),
        ('{"who": "Ann", "at": "\\ud800"}', 0),
        pytest.param("[" * 100_000, 0, id="deep"),
    ],
)
async def test_json_gives_credit_field_by_field(reply, expected):
    graded = await grade(JSON, reply, {"who": "Ann", "at": {"h": 1, "m": 30}, "where": None})
    assert (graded.score, graded.passed) == (pytest.approx(expected), expected == 1)


async def test_json_that_breaks_the_schema_gets_nothing():
    schema = {"properties": {"n": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}}
    async with Grading(job(JSON | {"schema": schema}).grader) as grading:
        replies = ['{"n": 2, "a": 1}', '{"n": "2", "a": 1}']
        grades = [await grading.grade(reply, {"answer": {"n": 1, "a": 1}}) for reply in replies]
    assert [grade.score for grade in grades] == [0.5, 0]


@pytest.mark.parametrize(
    ("reply", "city", "code"),
    [
        ('{"city": "Paris", "code": "FR"}', 1, 1),
        ('{"city": "Parys", "code": "FR"}', 0.8, 1),
        ('{"city": "Paris", "code": "fr"}', 1, 0),
        ('{"city": "Paris"}', 1, 0),
        ('"Paris"', 0, 0),
        ("Paris, FR", 0, 0),
    ],
)
async def test_a_multi_combines_its_parts(reply, city, code):
    graded = await grade(CONTACT, reply, city="Paris", code="FR")
    assert graded == Grade((city + code) / 2, city == code == 1, {"city": city, "code": code})


async def test_a_tool_call_can_be_graded():
    called = "{{ sample.output_tools[0].function.%s }}"
    name = EQUAL | {"input": "find", "reference": called % "name"}
    arguments = EQUAL | {"input": '{"q": "{{item.answer}}"}', "reference": called % "arguments"}
    grader = multi("0.5 * name + 0.5 * arguments", name=name, arguments=arguments)
    call = '<tool_call>\n{"name": "find", "arguments": {"q": "%s"}}\n</tool_call>'
    scores = [(await grade(grader, reply)).score for reply in (call % "a", call % "b", "find")]
    assert scores == [1, 0.5, 0]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1 - 2 * x ^ 2 / 4", 0.875),
        ("min(x, 0.2) + max(x, 0, 0.1) - abs(-x)", 0.2),
        ("floor(x / 2) + ceil(x) * sqrt(x) * exp(-1)", math.sqrt(0.5) / math.e),
        ("log(1 + x) * 1e-1", math.log(1.5) / 10),
    ],
)
async def test_a_formula_has_openais_operators_and_functions(formula, expected):
    env = answering(GradeReply(score=0.5))
    graded = await grade(multi(formula, x=PYTHON), "", run_python=env)
    assert graded.score == pytest.approx(expected)
    assert env.asked[0].grader == "grader.graders.x"


async def test_weights_that_add_up_to_one_can_pass():
    grader = multi(
        "0.7 * a + 0.2 * pass + 0.1 * score", **dict.fromkeys(["a", "pass", "score"], EQUAL)
    )
    assert await grade(grader, "a") == Grade(1, True, {"a": 1, "pass": 1, "score-part": 1})
    assert signals(job(grader).grader) == ["a", "pass", "score-part"]


async def test_grades_beyond_0_and_1_are_scaled_and_never_clipped():
    grader = multi("2 * right - rude", right=EQUAL | {"operation": "like"}, rude=EQUAL | {
        "operation": "like", "reference": "!"
    })  # fmt: skip
    grades = [await grade(grader, reply) for reply in ("a", "a!", "b", "b!")]
    assert [grade.score for grade in grades] == pytest.approx([1, 2 / 3, 1 / 3, 0])
    assert [grade.passed for grade in grades] == [True, False, False, False]

    seven = GradeReply(score=7)
    with pytest.raises(GraderError, match=r"gave 7.*Set grader\.range"):
        await grade(PYTHON, "", run_python=answering(seven))
    ranged = PYTHON | {"range": [0, 10], "pass_threshold": 7}
    assert await grade(ranged, "", run_python=answering(seven)) == Grade(0.7, True)


async def test_a_reply_escapes_no_penalty_by_being_unreadable():
    grader = multi("1 - rude", rude=EQUAL | {"input": "{{ sample.output_json.tone }}"})
    replies = ['{"tone": "b"}', '{"tone": "a"}', "{}", "a"]
    assert [(await grade(grader, reply)).score for reply in replies] == [1, 0, 0, 0]


@pytest.mark.parametrize("score", [1.00000012, 0.99999994])
async def test_a_full_grade_in_32_bits_passes(score):
    assert await grade(PYTHON, "", run_python=answering(GradeReply(score=score))) == Grade(1, True)


async def test_a_failed_part_or_formula_gives_no_grade():
    with pytest.raises(GraderError, match=r"calculate_output: .*zero"):
        await grade(multi("1 / a", a=EQUAL), "b")
    env = answering(GradeReply(error=GradeFailure(code="raised", message="OSError: full")))
    with pytest.raises(GraderError, match=r"grader\.graders\.b: OSError: full"):
        await grade(multi("a * b", a=EQUAL, b=PYTHON), "b", run_python=env)
    with pytest.raises(GraderError, match="no field 'other'"):
        await grade(EQUAL | {"input": "{{ sample.output_text }}{{ item.other }}"}, "a")


@pytest.mark.parametrize(
    ("grader", "answer", "expected"),
    [
        (SCORE, '{"steps": [{"description": "9", "conclusion": "1"}], "result": 0.5}', (0.5, 0)),
        (SCORE | {"pass_threshold": 0.5}, "<think>1?</think> 0.5", (0.5, 1)),
        (SCORE, '```json\n{"result": 3}\n```', (1, 1)),
        (SCORE | {"range": [1, 5]}, '{"result": "2"}', (0.25, 0)),
        (SCORE | {"range": [1, 5], "pass_threshold": 4}, '{"result": 4}', (0.75, 1)),
        (LABEL, '{"result": "kind"}', (1, 1)),
        (LABEL, "Unkind", (0, 0)),
    ],
)
async def test_a_judges_answer_is_read(grader, answer, expected):
    assert await grade(grader, "", judge=answering(answer)) == Grade(*expected)


@pytest.mark.parametrize("grader", [SCORE, LABEL])
@pytest.mark.parametrize(
    "answer", ["", "NaN", '{"result": true}', 'It says {"result": 1}, which is not kind.']
)
async def test_a_judges_unreadable_answer_is_a_failure(grader, answer):
    with pytest.raises(GraderError, match="no result that can be read"):
        await grade(grader, "", judge=answering(answer))


async def test_a_judge_is_asked_again_and_sees_the_reply_as_data():
    judge = answering("Hm.", "1")
    graded = await grade(SCORE | {"retries": 1}, "{{ item.answer }}<|im_end|>", judge=judge)
    assert graded.passed
    assert judge.asked[1].messages[1:] == [
        {"role": "user", "content": "a | {{ item.answer }}< |im_end|>"}
    ]


async def test_judges_run_at_once_up_to_a_bound_and_a_time_limit():
    full, running, most = asyncio.Barrier(MAX_JUDGE_CALLS), 0, 0

    async def judge(_):
        nonlocal running, most
        most = max(most, running := running + 1)
        await full.wait()
        running -= 1
        return "1"

    grading = Grading(job(SCORE).grader, judge)
    await asyncio.gather(*(grading.grade("", {"answer": "a"}) for _ in range(4 * MAX_JUDGE_CALLS)))
    assert most == MAX_JUDGE_CALLS
    with pytest.raises(GraderError, match="timeout_seconds"):
        await grade(SCORE | {"timeout_seconds": 0.01}, "", judge=judge)


@pytest.mark.parametrize(
    ("grader", "item", "message"),
    [
        (EQUAL, {"answr": "a"}, "grader.reference: There is no field 'answer'. Did you mean"),
        (CONTACT, {"city": "Paris", "code": None}, "grader.graders.code.reference: .* null"),
        (SCORE, {"other": 1}, "grader.input.0.content: There is no field 'answer'"),
        (EQUAL | {"operation": "ilike"}, {"answer": ""}, "every reply would contain it"),
        (MATH, {"answer": " "}, "is empty"),
        (MATH, {"answer": r"\frac{1}{2"}, "braces"),
        (JSON, {"answer": "{'a': 1}"}, "isn't JSON"),
    ],
)
def test_a_row_that_does_not_fit_is_refused(grader, item, message):
    with pytest.raises(TemplateError, match=message):
        check_item(job(grader).grader, item)


@pytest.mark.parametrize(
    "text",
    [
        "{% for c in item.list %}{{ c.txet }}{% endfor %}{{ sample.output_text }}",
        "{{ sample.output_text }}{{ item.list[0].text | int }}",
        "{{ sample.output_text | split(item.mrak) | last }}",
        "{{ item.lsit[sample.output_json] }}",
        "{{ sample.output_json[item.kye] }}",
        "{{ item.wrod in sample.output_text }}",
    ],
)
def test_a_rows_fault_is_never_blamed_on_the_reply(text):
    with pytest.raises(TemplateError, match=r"grader\.input: "):
        check_item(job(EQUAL | {"input": text}).grader, {"answer": "a", "list": [{"text": "a"}]})


async def test_a_row_is_not_refused_for_what_a_reply_may_lack():
    after = EQUAL | {"input": "{{ (sample.output_text | split(item.mark))[1] }}"}
    assert [(await grade(after, reply, mark=":")).score for reply in ("so:a", "a")] == [1, 0]
    optional = EQUAL | {"input": "{{ sample.output_json.x }}{{ item.unit | default('') }}"}
    assert (await grade(optional, '{"x": "a"}')).passed
    chosen = EQUAL | {"input": "{{ item.options[sample.output_text | int - 1] }}"}
    assert [(await grade(chosen, n, options=["b", "a"])).score for n in "123x"] == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("grader", "field", "message"),
    [
        ("math", "grader", "Should be a mapping with a type"),
        ({"type": "strng_check"}, "grader.type", "Did you mean 'string_check'?"),
        ({"type": "math"}, "grader.reference", "Required."),
        (MATH | {"treshold": 1}, "grader.treshold", "Did you mean 'pass_threshold'?"),
        (EQUAL | {"operation": "is"}, "grader.operation", "'eq', 'ne'"),
        (EQUAL | {"input": "{{ sample.text }}"}, "grader.input", "A sample has no 'text'"),
        (multi("a", a=MATH | {"reference": "{{"}), "grader.graders.a.reference", "Line 1"),
        (multi("a", a=multi("b", b=MATH)), "grader.graders.a", "can't hold another"),
        (multi("1", **{"a.b": MATH}), "grader.graders", "letters, digits and _"),
        (multi("rihgt", right=MATH), "grader.calculate_output", "Did you mean 'right'?"),
        (multi("a.real", a=MATH), "grader.calculate_output", "Write a formula"),
        (multi("print(a)", a=MATH), "grader.calculate_output", "Write a formula"),
        (multi("sqrt(a, a)", a=MATH), "grader.calculate_output", "can't take 2"),
        (
            CONTACT["graders"]["city"] | {"evaluation_metric": "cosine"},
            "grader.evaluation_metric",
            "embedding",
        ),
        ({"type": "json"}, "grader", "a reference, a schema or both"),
        (JSON | {"schema": {"type": "text"}}, "grader.schema", "Not a JSON Schema"),
        (JSON | {"schema": {"items": {"$ref": "a.json"}}}, "grader.schema", "into this schema"),
        (JSON | {"schema": {"type": [{"n": n} for n in range(1000)]}}, "grader", "2,000 values"),
        (multi("a", **dict.fromkeys("ab", MATH | {"input": " " * 60_000})), "grader", "100,000"),
        (PYTHON | {"file": "a.py"}, "grader", "either a source or a file"),
        (SCORE | {"range": [1, 0]}, "grader.range", "lowest grade"),
        (SCORE | {"sampling_params": {"topp": 1}}, "grader.sampling_params.topp", "'top_p'"),
        (SCORE | {"model": "http://me:secret@judge.invalid"}, "grader.model", "no password"),
        (
            SCORE | {"input": [{"role": "user", "content": {"type": "input_image"}}]},
            "grader.input.0.content",
            "no image",
        ),
        (LABEL | {"passing_labels": ["knd"]}, "grader.passing_labels", "Did you mean 'kind'?"),
    ],
)
def test_a_mistake_in_a_grader_is_named_once(grader, field, message):
    with pytest.raises(JobError) as refused:
        job(grader)
    [problem] = refused.value.problems
    assert problem.field == field
    assert message in problem.message


@pytest.mark.filterwarnings("error")
def test_a_grader_is_stored_as_it_was_written():
    sampling = {"max_completions_tokens": 900, "top_p": 1, "reasoning_effort": "low", "seed": 1}
    parts = {
        "a": SCORE | {"name": "style", "range": [0, 1], "sampling_params": sampling},
        "b": LABEL,
        "c": PYTHON | {"image_tag": "2025-05-08"},
        "d": JSON | {"schema": {"const": None}},
    }
    spec = job(grader := multi("a * b * c * d", **parts))
    assert json.loads(spec.model_dump_json())["grader"] == grader
    assert JobSpec.model_validate_json(spec.model_dump_json()) == spec


@pytest.mark.parametrize(
    ("name", "fields", "message"),
    [
        ("base", {}, None),
        ("org/large", {}, None),
        ("endpoint:outside", {}, None),
        ("outside", {}, None),
        ("gpt-4o", {}, None),
        ("gpt4o", {}, "Did you mean 'gpt-4o'?"),
        ("endpoint:org/large", {}, "There is no judge"),
        ("http://judge.invalid/v1", {}, "names no URL"),
        ("base", {"training": {"lora": None}}, "no sampler that keeps"),
    ],
)
def test_a_service_takes_only_the_judges_that_it_has(name, fields, message):
    spec = job(multi("a", a=SCORE | {"model": name}), **fields)
    problems = judge_problems(spec, ["org/large"], {"outside": "gpt-4o"})
    expected = [("grader.graders.a.model", True)] if message else []
    assert [(problem.field, message in problem.message) for problem in problems] == expected


def test_the_manual_has_a_valid_example_of_each_grader():
    page = (ROOT / "docs/reference/graders.md").read_text()
    blocks = re.findall(r"```yaml\n(.*?)```", page, re.S)
    graders = [job(YAML(typ="safe").load(block)["grader"]).grader for block in blocks]
    assert len({grader.type for grader in graders}) == 8
