"""Two torchrun agents on loopback, each with a working folder of its own, against one process."""

import os
import pickle
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

import pytest
import torch

from scrimmage.process.children import free_port, module_command, running
from scrimmage.spec.loss import LossType
from scrimmage.storage import locate
from scrimmage_trainer.learner import Learner
from scrimmage_trainer.storage.snapshot import Snapshot
from tests.models import load_reference
from tests.support import ROOT
from tests.tiny_model import write_tiny_model
from tests.trainer.learning import branching_samples, distance, job_for, loss_of
from tests.trainer.two_nodes import Plan

FULL_WEIGHTS = {"lora": None, "gradient_checkpointing": True}


def on_two_nodes(plan, folder):
    (folder / "plan").write_bytes(pickle.dumps(plan))
    rendezvous, nodes = f"127.0.0.1:{free_port()}", []
    with ExitStack() as stack:
        for rank in (1, 0):
            (own := folder / f"node-{rank}").mkdir(exist_ok=True)
            os.chdir(own)
            command = module_command("tests.trainer.two_nodes", folder / "plan", rank, rendezvous)
            variables = {"PYTHONPATH": str(ROOT), "TMPDIR": str(own), "OMP_NUM_THREADS": "1"}
            nodes.append(stack.enter_context(running("node", command, own / "log", variables)))
        statuses = [node.process.wait(300) for node in nodes]
    assert statuses == [0, 0], "\n".join(node.log.read_text() for node in nodes)
    return pickle.loads(Path("found").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "training", "kind"),
    [
        ("fsdp", {}, "folder"),
        ("ddp", {}, "bucket"),
        ("fsdp", FULL_WEIGHTS, "bucket"),
    ],
    ids=["fsdp", "ddp on a bucket", "fsdp with full weights on a bucket"],
)
def test_two_nodes_learn_what_one_process_does(
    tmp_path, request, monkeypatch, strategy, training, kind
):
    model = write_tiny_model(tmp_path / "model", "qwen3", tie_word_embeddings=True)
    store = request.getfixturevalue("bucket") if kind == "bucket" else locate(tmp_path / "store")
    training = {"token_budget": 64} | training
    plan = Plan(
        job_for(model, {"gpus": 0, "nodes": 2, "strategy": strategy}, **training),
        branching_samples(load_reference(model), drift=1.0),
        [*(loss_of(type=name, kl=0.3, entropy=0.1) for name in get_args(LossType)), loss_of()],
        store,
    )
    (tmp_path / "node-0").mkdir()
    monkeypatch.chdir(tmp_path / "node-0")
    alone = Learner(job_for(model, **training), tmp_path, int)
    expected = plan.learn(alone, "one")
    found = on_two_nodes(plan, tmp_path)

    torch.testing.assert_close(found["initial"], expected["initial"], atol=0, rtol=0)
    assert found["imitated"] == pytest.approx(expected["imitated"], rel=1e-4)
    for (update, gradients), theirs in zip(found["steps"], expected["steps"], strict=True):
        assert update == pytest.approx(theirs[0], rel=1e-3, abs=1e-6)
        assert update["grad_norm"] == pytest.approx(theirs[0]["grad_norm"], rel=1e-5)
        print(f"The gradients differ by {distance(gradients, theirs[1]):.1e}.")
        assert distance(gradients, theirs[1]) < 1e-5

    # Each node stored about half, and either layout goes on from the other's checkpoint.
    sizes = (store / "two-0/optimizer").files()
    assert sizes["__0_0.distcp"] == pytest.approx(sizes["__1_0.distcp"], rel=0.3)
    reached = plan.go_on(alone, "one-0")
    torch.testing.assert_close(found["reached"], reached, atol=2e-6, rtol=0)
    alone.load_weights(Snapshot.read(Path("start"), 0))
    torch.testing.assert_close(plan.go_on(alone, "two-0"), reached, atol=2e-6, rtol=0)
    assert "two-1/optimizer/__1_0.distcp is damaged" in found["damage"]

    # Stopped in mid-step, in the reference's pass or the policy's, they can write a checkpoint.
    torch.testing.assert_close(found["stopped"], [found["reached"]] * 2, atol=0, rtol=0)
