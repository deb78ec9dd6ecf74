"""What ties the Dockerfiles, the build command, the chart and compose together."""

import re
import subprocess
import tomllib
from importlib.metadata import distribution

import pytest
from ruamel.yaml import YAML

from tests.deploy.chart import CHART
from tests.support import ROOT

DOCKERFILES = sorted(ROOT.glob("services/*/Dockerfile*"))


def test_the_chart_asks_for_the_tag_that_the_build_gives():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert YAML(typ="safe").load(CHART / "Chart.yaml")["appVersion"] == version


@pytest.mark.parametrize("dockerfile", DOCKERFILES, ids=lambda path: str(path.relative_to(ROOT)))
def test_an_image_has_a_pinned_base_and_runs_as_the_shared_user(dockerfile):
    text = dockerfile.read_text()
    assert re.search(r"^ARG BASE_IMAGE=\S+:v?\d+\.\d+\.\d+", text, re.MULTILINE)
    assert re.findall(r"^USER (.+)", text, re.MULTILINE)[-1] == "10001:10001"


def test_the_gpu_sampler_is_the_vllm_that_the_tests_run():
    tested = re.search(r"^version=(.+)", (ROOT / "scripts/install-vllm-cpu.sh").read_text(), re.M)
    assert f"vllm/vllm-openai:v{tested[1]}\n" in (ROOT / "services/vllm/Dockerfile").read_text()
    assert f"install.sh vllm {tested[1]}\n" in (ROOT / "services/trainer/Dockerfile").read_text()


def test_the_cuda_trainer_holds_the_kernel_that_trl_asks_for():
    source = distribution("trl").locate_file("trl/trainer/async_grpo_trainer.py").read_text()
    installer = (ROOT / "deploy/images/install.sh").read_text()
    [arguments] = re.findall(r"install_kernel(\(.+\))", installer)
    assert f"get_kernel{arguments}" in source


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ([], "Name a registry"),
        (["https://registry.example.com"], "without https://"),
        (["registry.example.com", "api", "tariner"], "no image named 'tariner'"),
        (["registry.example.com", "--tag"], "--tag needs a value"),
        (["--gpu", "registry.example.com"], "Unknown option --gpu"),
    ],
)
def test_the_build_command_refuses_bad_arguments_before_it_builds(arguments, advice):
    command = [ROOT / "scripts/build-images.sh", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert advice in done.stderr
