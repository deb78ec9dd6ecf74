"""The manual names every route, setting, metric and alert."""

import re

from scrimmage_api.settings import Settings
from tests.support import ROOT


def missing_from(page, names):
    text = (ROOT / "docs" / page).read_text()
    return [name for name in names if name not in text]


def test_routes_and_settings_are_documented(service):
    routes = [path.replace("job_id", "id") for path in service.app.openapi()["paths"]]
    variables = [f"`SCRIMMAGE_{name.upper()}`" for name in Settings.model_fields]
    assert missing_from("reference/service.md", routes + variables) == []


def test_metrics_and_alerts_are_documented(service):
    metrics = re.findall(r"# TYPE scrimmage_(?:job_)?(\w+)", service.http.get("/metrics").text)
    rules = (ROOT / "deploy/helm/scrimmage/files/alerts.yaml").read_text()
    alerts = re.findall(r"alert: (\w+)", rules)
    assert missing_from("reference/metrics.md", [f"`{name}`" for name in metrics]) == []
    assert missing_from("how-to/monitoring.md", [f"`{name}`" for name in alerts]) == []
