"""Shared, dedicated and absent sampler pools, and what trainers get from the chart."""

import json
from typing import get_args

import pytest

from scrimmage.spec.training import Tracker
from scrimmage_api.settings import Settings
from scrimmage_vllm.launcher import vllm_environment
from scrimmage_vllm.options import parse_options
from tests.deploy.chart import CHART, CommandFailed, container, render, select, worker_variables
from tests.deploy.launches import chart_trainer_job


def settings_of(resources, monkeypatch):
    variables = worker_variables(resources)
    for name in ("SCRIMMAGE_MODELS", "SCRIMMAGE_TRACKERS", "SCRIMMAGE_TRACKIO_SPACES"):
        monkeypatch.setenv(name, variables[name])
    return Settings()


def test_each_kind_of_pool_reaches_the_service_and_the_sampler(monkeypatch):
    kinds = ["none", "dedicated", "shared"]
    reporting = {"trackers": ["trackio"], "trackioSpaces": ["acme/runs"]}
    resources = render(models=[{"id": f"a/{k}", "pool": k} for k in kinds], reporting=reporting)
    settings = settings_of(resources, monkeypatch)
    assert [offer.pool for offer in settings.models] == kinds
    assert (settings.trackers, settings.trackio_spaces) == (["trackio"], ["acme/runs"])

    dedicated, shared = select(resources, "Deployment", "sampler")
    assert dedicated["spec"]["strategy"] == {"type": "Recreate"}
    for pool, reloads in ((dedicated, "1"), (shared, "0")):
        options = parse_options(container(pool)["args"])
        assert vllm_environment(options)["VLLM_SERVER_DEV_MODE"] == reloads


def test_a_model_without_tools_is_marked_whatever_its_pool(monkeypatch):
    models = [{"id": f"a/{pool}", "pool": pool, "toolCalls": False} for pool in ("none", "shared")]
    settings = settings_of(render(models=[*models, {"id": "a/tools"}]), monkeypatch)
    assert [offer.tool_calls for offer in settings.models] == [False, False, True]


def test_a_service_needs_no_pool_at_all(monkeypatch):
    resources = render(models=[{"id": "a/b", "pool": "none"}])
    assert select(resources, "Deployment", "sampler") == []
    assert settings_of(resources, monkeypatch).trackers == []


@pytest.mark.parametrize("sampler", [{"replicas": 2}, {"autoscaling": {"enabled": True}}])
def test_a_dedicated_pool_has_one_replica(sampler):
    with pytest.raises(CommandFailed, match="needs one replica"):
        render(models=[{"id": "a/b", "pool": "dedicated", "sampler": sampler}])


def test_a_trainer_on_several_gpus_has_memory_for_each():
    trainer = container(chart_trainer_job(render(), gpus=(0, 1), colocated=True))
    assert trainer["resources"]["limits"] == {"memory": str(64 * 2**30), "nvidia.com/gpu": "2"}
    assert not [word for word in trainer["command"] if word.startswith("--vllm")]


def test_the_chart_and_the_job_know_the_trackers_that_transformers_does():
    from transformers.integrations.integration_utils import INTEGRATION_TO_CALLBACK

    schema = json.loads((CHART / "values.schema.json").read_text())["properties"]["reporting"]
    in_chart = schema["properties"]["trackers"]["items"]["enum"]
    assert set(in_chart) == set(get_args(Tracker)) == set(INTEGRATION_TO_CALLBACK)
