"""The dashboard as files. tests/dashboard runs it in a browser."""

import json
import re

import pytest

from scrimmage_api.web.dashboard import STATIC

PRESETS = json.loads((STATIC / "presets.json").read_text())


def test_every_file_is_served_with_no_key_under_a_strict_policy(service):
    paths = [f"/static/{path.relative_to(STATIC)}" for path in STATIC.rglob("*") if path.is_file()]
    for path in ["/", *paths]:
        response = service.http.get(path, headers={"Authorization": ""})
        policy = response.headers["Content-Security-Policy"]
        assert response.status_code == 200, path
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert not path.endswith(".js") or "javascript" in response.headers["Content-Type"]


def test_nothing_else_is_served(service):
    for path in ("/static/..%2Fsettings.py", "/static/js", "/static/missing.js"):
        assert service.http.get(path).json()["error"]["code"] == "not_found"


def test_every_import_names_a_shipped_export():
    for module in (STATIC / "js").rglob("*.js"):
        for names, target in re.findall(r'import \{([^}]+)\} from "(.+)"', module.read_text()):
            source = (module.parent / target).read_text()
            exported = re.findall(r"export (?:async )?(?:function\*?|const|class) (\w+)", source)
            exported += re.findall(r"\w+", " ".join(re.findall(r"export ?\{([^}]+)\}", source)))
            assert set(re.findall(r"\w+", names)) <= set(exported), module


@pytest.mark.parametrize("preset", PRESETS, ids=lambda preset: preset["title"])
def test_the_service_accepts_each_preset(service, preset):
    job = preset["job"]
    if job["game"]["id"] == "dataset":  # the form adds what the user gives it
        rows = "n\n" + "".join(f"{n}\n" for n in range(200))
        upload = service.http.post("/v1/files?name=rows.csv", content=rows).json()
        dataset = {"file": upload["id"], "prompt": "Say {{ item.n }}", "answer": "{{ item.n }}"}
        job = job | {"dataset": dataset}
    response = service.post(**job)
    assert response.status_code == 201, response.text
