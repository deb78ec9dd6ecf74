"""The dashboard and the alerts, on a real Prometheus that scrapes a real job."""

import json
import math
import re
import subprocess
import time
from itertools import filterfalse
from pathlib import Path

import httpx
import pytest

from scrimmage.process.children import free_port, running
from tests.api.local_service import local_service
from tests.support import ROOT, require_tool, tiny_job, wait_for

pytestmark = pytest.mark.slow

FILES = ROOT / "deploy/helm/scrimmage/files"
PANELS = json.loads((FILES / "dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel.get("targets", [])]


def promtool(*arguments, text=None):
    command = [require_tool("promtool"), *map(str, arguments)]
    checked = subprocess.run(command, input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_alerts_fire_when_they_should_and_only_then():
    cases = Path(__file__).with_name("alert_cases.yaml")
    promtool("check", "rules", FILES / "alerts.yaml")
    promtool("test", "rules", cases)
    alerts = re.findall(r"alert: (\w+)", (FILES / "alerts.yaml").read_text())
    assert [alert for alert in alerts if alert not in cases.read_text()] == []


def test_every_dashboard_query_returns_data_for_a_running_job(tiny_model, tmp_path):
    prometheus, port = require_tool("prometheus"), free_port()
    http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60)

    def has_data(query):
        query = query.replace("$job", ".+").replace("$__rate_interval", "1m")
        answer = http.get("/api/v1/query", params={"query": query})
        series = answer.raise_for_status().json()["data"]["result"]
        return any(math.isfinite(float(found["value"][1])) for found in series)

    with local_service(tiny_model, tmp_path / "data") as service:
        sampler_url = json.loads(service.setting("MODELS"))[0]["sampler_url"]
        urls = [service.url, service.setting("ENV_URL"), sampler_url]
        targets = [{"targets": [url.removeprefix("http://") for url in urls]}]
        config = {
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [{"job_name": "scrimmage", "static_configs": targets}],
        }
        (tmp_path / "prometheus.json").write_text(json.dumps(config))
        command = [prometheus, f"--config.file={tmp_path / 'prometheus.json'}"]
        command += [
            f"--storage.tsdb.path={tmp_path / 'db'}",
            f"--web.listen-address=127.0.0.1:{port}",
        ]
        with running("Prometheus", command, tmp_path / "prometheus.log"):
            # The queue's histogram must be scraped once before the job for it to show an increase.
            wait_for(lambda: "Server is ready" in (tmp_path / "prometheus.log").read_text())
            wait_for(lambda: has_data("scrimmage_queue_wait_seconds_count"))
            training = {"steps": 100_000, "learning_rate": 1e-6, "loss": {"kl": 0.01}}
            stages = [{"options": {"secret": None}, "until": {"steps": 1}}]
            job = service.client.submit(tiny_job(tiny_model, training=training, curriculum=stages))
            service.wait_until(job.id, lambda job: job.step >= 2)

            alerted_on = re.findall(r"scrimmage_\w+", (FILES / "alerts.yaml").read_text())
            # Only a job in trouble has a warning. test_metrics covers that series.
            empty = {*QUERIES, *alerted_on} - {"scrimmage_job_warning"}
            empty.add("rate(scrimmage_job_sampled_tokens_total[1m]) > 0")
            deadline = time.monotonic() + 120
            while empty := set(filterfalse(has_data, empty)):
                assert time.monotonic() < deadline, empty
                time.sleep(1)
            for url in urls:
                promtool("check", "metrics", text=httpx.get(f"{url}/metrics").text)
