"""Take a trained model away: export it, or watch it play."""

import json
import re
import shutil
import subprocess

import httpx
import pytest
import torch
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from scrimmage.errors import ScrimmageError
from scrimmage.local.export.model import export_model
from scrimmage.local.export.model_card import model_card
from scrimmage.local.find_run import local_weights
from scrimmage.process.children import free_port
from scrimmage.run_folder import RunFolder, StoredJob, new_job_id
from scrimmage.runs.seen_puzzles import SeenPuzzles
from scrimmage.schema.merge_report import MergeReport
from scrimmage.spec import JobSpec
from scrimmage.text import printable
from scrimmage_trainer.commands.merge import merge
from scrimmage_trainer.learner import Learner
from scrimmage_trainer.rollout.chat_format import ChatFormat
from scrimmage_trainer.storage.snapshot import Snapshot
from tests.api.harness import RESULT
from tests.api.long_job import evaluation
from tests.families import FAMILIES
from tests.models import load_reference, reply_logprobs
from tests.support import SCRIMMAGE
from tests.tiny_model import write_tiny_model
from tests.trainer.learning import job_for, with_random_adapter
from tests.trainer.test_chat import trl_template
from tests.vllm_server import vllm_server

CHAT = [{"role": "user", "content": "Guess my number."}, {"role": "assistant", "content": "[7]"}]


def finished_run(folder, **job):
    run = RunFolder(folder)
    run.write_job(StoredJob(id=new_job_id(), spec=JobSpec.parse({"game": "wordle", **job})))
    result = RESULT.model_copy(update={"evaluations": [evaluation(2, "final")]})
    run.result_file.write_text(result.model_dump_json())
    return run


@pytest.fixture(scope="module")
def base(tiny_model, tmp_path_factory):
    """In bfloat16, as real models are published."""
    folder = tmp_path_factory.mktemp("base")
    load(tiny_model, dtype=torch.bfloat16).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny_model).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def run(base, tmp_path_factory):
    sampling = {"max_tokens_per_turn": 6}
    run = finished_run(tmp_path_factory.mktemp("run"), model=base, sampling=sampling)
    torch.manual_seed(0)
    lora = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(load(base, dtype=torch.float32), lora)
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.01)
    model.save_pretrained(run.adapter)
    SeenPuzzles(games=["wordle"]).write(run.adapter)
    return run


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "model"
    report = json.loads(scrimmage("export", run.path, "-o", folder, "--json"))
    assert report["largest_gap"] < 1e-4
    return folder


def test_an_export_remembers_which_puzzles_it_has_seen(exported):
    assert SeenPuzzles.read(exported).games == ("wordle",)


def scrimmage(*arguments):
    done = subprocess.run([*SCRIMMAGE, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def load(folder, **options):
    return AutoModelForCausalLM.from_pretrained(folder, **options)


def adapted(base, run):
    return PeftModel.from_pretrained(load(base, dtype=torch.float32), run.adapter)


def chat_ids(folder, chat=CHAT, **options):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return tokenizer.apply_chat_template(chat, return_tensors="pt", **options)["input_ids"]


@torch.no_grad()
def logprobs(model, ids):
    return model(input_ids=ids).logits.log_softmax(-1)


def test_an_exported_model_gives_the_logprobs_of_base_plus_adapter(base, run, exported):
    ids = chat_ids(exported)
    wanted = logprobs(adapted(base, run), ids)

    assert ids.equal(chat_ids(base))
    assert (logprobs(load(exported), ids) - wanted).abs().max() < 1e-4
    assert (logprobs(load(base, dtype=torch.float32), ids) - wanted).abs().max() > 0.1
    assert not list(exported.glob("adapter*"))
    assert len({path.stat().st_mode for path in exported.iterdir()}) == 1
    assert list(exported.parent.iterdir()) == [exported]


def test_the_cards_example_runs_as_written(exported, monkeypatch):
    card = ModelCard.load(exported / "README.md")
    monkeypatch.chdir(exported)
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], names := {})

    assert names["ids"].shape[1] > names["prompt"]["input_ids"].shape[1]
    assert "| Final | 50.0% (40.0% to 60.0%) |" in card.text
    assert card.data.base_model is None


@pytest.mark.parametrize("name", ["Qwen3", "Qwen3.5"])
def test_an_export_generates_as_the_jobs_sampler_did(name, tmp_path):
    family = next(family for family in FAMILIES if family.name == name)
    model = write_tiny_model(
        tmp_path / "model", family.model_type, trl_template("qwen3"), **family.settings
    )
    GenerationConfig(do_sample=True, top_k=2, repetition_penalty=2.0).save_pretrained(model)
    system = 'Play "well" {{ 7 * 7 }} %} \\n\n🎲'
    sampling = {"temperature": 0.7, "system_prompt": system}
    run = finished_run(tmp_path / "run", model=model, sampling=sampling, resources={"gpus": 0})
    learner = Learner(run.read_job().spec, tmp_path, int)
    trained = with_random_adapter(learner, model)
    trained.save_pretrained(run.adapter)
    merge(run, model, tmp_path / "out", "float32")

    chat = ChatFormat(learner.tokenizer, {"enable_thinking": False}, system_prompt=system)
    prompt = chat_ids(tmp_path / "out", CHAT[:1], add_generation_prompt=True)
    assert prompt[0].tolist() == chat.opening(CHAT[0]["content"])
    exported = load(tmp_path / "out")
    made = exported.generate(
        prompt, max_new_tokens=8, output_scores=True, return_dict_in_generate=True
    )
    found = exported.compute_transition_scores(made.sequences, made.scores, normalize_logits=True)
    reply = made.sequences[0, prompt.shape[1] :].tolist()
    expected = reply_logprobs(trained, prompt[0].tolist(), reply, 0.7)
    assert found[0].tolist() == pytest.approx(expected, abs=1e-3)
    assert exported.generation_config.eos_token_id == chat.stop_ids


@pytest.mark.parametrize("lora", [{"rank": 8}, None], ids=["lora", "full weights"])
def test_weights_of_a_wrapped_models_text_only_class_still_open(tmp_path, lora):
    family = next(family for family in FAMILIES if family.name == "Qwen3.5")
    model, ids = family.write(tmp_path / "model"), torch.arange(10, 30)[None]
    run = finished_run(tmp_path / "run", model=model, training={"lora": lora})
    trained = load(model)
    trained.model.layers[0].mlp.up_proj.weight.data *= 1 if lora else 9
    if lora:
        config = LoraConfig(r=8, target_modules="all-linear", init_lora_weights=False)
        trained = get_peft_model(trained, config)
    trained.save_pretrained(folder := run.adapter if lora else run.model)
    AutoTokenizer.from_pretrained(model).save_pretrained(folder)
    wanted = logprobs(trained, ids)

    merge(run, model, tmp_path / "out", "float32")
    assert (logprobs(load(tmp_path / "out"), ids) - wanted).abs().max() < 1e-3
    learner = Learner(job_for(model, lora=lora), tmp_path, int)
    learner.load_weights(Snapshot.read(folder, 0))
    again = (_kept := learner.snapshot(0)).files.folder
    reloaded = load_reference(model, again) if lora else load_reference(again)
    assert (logprobs(reloaded, ids) - wanted).abs().max() < 1e-3
    assert (logprobs(load(model), ids) - wanted).abs().max() > 0.1


def test_a_first_release_adapter_with_idle_layers_on_a_vision_tower_loads(tmp_path):
    model = next(family for family in FAMILIES if "tower" in family.name).write(tmp_path / "model")
    trained = get_peft_model(load_reference(model), LoraConfig(r=8, target_modules="all-linear"))
    for name, weight in trained.named_parameters():
        if "lora_B" in name and "vision" not in name:
            weight.data.normal_(std=0.1)
    trained.save_pretrained(tmp_path / "adapter")
    learner, ids = Learner(job_for(model), tmp_path, int), torch.arange(10, 30)[None]
    learner.load_weights(Snapshot.read(tmp_path / "adapter", 0))
    again = load_reference(model, (_kept := learner.snapshot(0)).files.folder)
    assert (logprobs(again, ids) - logprobs(trained, ids)).abs().max() < 1e-3


def test_the_rounding_of_16_bits_is_measured(base, run, tmp_path):
    report = merge(run, base, tmp_path, "bfloat16")
    assert load(tmp_path).dtype == torch.bfloat16
    assert 1e-4 < report.largest_gap < 0.1


def test_a_full_fine_tune_is_exported_without_its_base(tiny_model, tmp_path):
    run = finished_run(tmp_path / "run", model="acme/gone", training={"lora": None})
    shutil.copytree(tiny_model, run.model)
    with local_weights(str(run.path)) as weights:
        merge(weights.run, "acme/gone", tmp_path / "out", "float32")
    ids = chat_ids(tmp_path / "out")
    assert logprobs(load(tmp_path / "out"), ids).equal(logprobs(load(tiny_model), ids))


def test_an_adapter_is_refused_on_a_model_that_it_does_not_fit(run, tmp_path):
    other = write_tiny_model(tmp_path / "other")
    model = load(other, num_hidden_layers=1)
    model.save_pretrained(other)
    with pytest.raises(ScrimmageError, match="adapter can't be put on"):
        merge(run, other, tmp_path / "out", "float32")


def test_an_export_needs_a_finished_run_and_a_new_folder(run, tmp_path):
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(ScrimmageError, match="already exists"):
        export_model(run, tmp_path)
    unfinished = finished_run(tmp_path / "run")
    for advice in ("no trained weights", "hasn't finished"):
        with pytest.raises(ScrimmageError, match=advice), local_weights(str(unfinished.path)):
            pass
        unfinished.result_file.unlink(missing_ok=True)


def test_a_users_words_stay_words_in_the_card(tmp_path):
    words = "``` <script>x</script> [a](b) | *c*"
    sampling = {"prompt": f"\n```\n{words}", "chat_template_kwargs": {"note": f"\n{words}"}}
    run = finished_run(
        tmp_path, name=words, model="acme/small", game=["wordle", words], sampling=sampling
    )
    result = run.read_result()
    result.evaluations[0].by_game = {words: evaluation(2, "final", opponent=words)}
    result.revisions = {words: 2}
    report = MergeReport(dtype="float32", tokens=1, largest_gap=0, versions={})
    card = ModelCard(model_card(run.read_job(), result, report, result.best_step))
    html = MarkdownIt().render(card.text)

    assert card.data.base_model == "acme/small"
    assert "<h1>``` &lt;script&gt;x&lt;/script&gt; [a](b) | *c*</h1>" in html
    assert "Played on revision 2 of ``` &lt;script&gt;" in html
    assert not re.search("<script|<a |<em", html)
    assert html.count("<pre>") == 2


@pytest.mark.slow
def test_play_shows_the_trained_models_moves(base, run, env_url):
    options = ("--seed", 3, "--temperature", 0, "--set", "guesses=2", "--env-url", env_url)
    shown = scrimmage("play", "--job", run.path, *options)
    opening = shown.partition("\n")[0]
    prompt = chat_ids(base, [{"role": "user", "content": opening}], add_generation_prompt=True)

    def first_move(model):
        ids = model.generate(input_ids=prompt, max_new_tokens=6, do_sample=False)
        reply = ids[0, prompt.shape[1] :]
        return printable(
            AutoTokenizer.from_pretrained(base).decode(reply, skip_special_tokens=True)
        )

    assert "in 2 tries" in opening and "Result: forfeit" in shown
    assert shown.startswith(f"{opening}\n> {first_move(adapted(base, run))}\n")
    assert first_move(adapted(base, run)) != first_move(load(base, dtype=torch.float32))


@pytest.mark.vllm
def test_vllm_serves_an_exported_model(base, run, exported, tmp_path):
    port, ids = free_port(), chat_ids(exported)
    with vllm_server(str(exported), tmp_path / "adapters", tmp_path / "vllm.log", port) as child:
        child.wait_until_healthy(f"http://127.0.0.1:{port}/health", timeout=600)
        asked = {"model": str(exported), "prompt": ids[0].tolist(), "max_tokens": 1}
        answer = httpx.post(
            f"http://127.0.0.1:{port}/v1/completions",
            json=asked | {"prompt_logprobs": 0},
            timeout=300,
            trust_env=False,
        ).raise_for_status()
    listed = answer.json()["choices"][0]["prompt_logprobs"][1:]
    served = torch.tensor([next(iter(item.values()))["logprob"] for item in listed])

    def gap(model):
        return (
            (logprobs(model, ids)[0, :-1].gather(-1, ids[0, 1:, None])[:, 0] - served).abs().max()
        )

    assert gap(adapted(base, run)) < 0.05 < gap(load(base, dtype=torch.float32))
