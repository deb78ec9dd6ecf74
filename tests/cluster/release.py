"""The chart, installed on the rig's cluster under restricted Pod Security."""

import base64
import json
import os
from pathlib import Path

from tests.deploy.chart import CHART, CPU_VALUES, run
from tests.deploy.service import Service
from tests.support import wait_for

NAMESPACE = "scrimmage"  # as in the tutorial
MODEL = "/opt/tiny-model"
CACHED_MODEL = "/cache/tiny-model"
NODE_ADDRESS = "10.250.0.1"
RIG_VALUES = Path(__file__).with_name("values.yaml")
VALUES = (*CPU_VALUES, "--values", RIG_VALUES)
GAME = """
from scrimmage_env.games import guess_the_number


class Mine(guess_the_number.GuessTheNumber):
    description = "A game that no image holds, in words that the tiny model knows."
"""


def kubectl(*arguments, namespace=NAMESPACE, stdin=None):
    return run("kubectl", "--namespace", namespace, *arguments, stdin=stdin)


def get(*arguments):
    found = json.loads(kubectl("get", *arguments, "--output", "json"))
    return found.get("items", found)


def create(manifest, *flags, namespace=NAMESPACE):
    return kubectl("create", "-f", "-", *flags, namespace=namespace, stdin=json.dumps(manifest))


def create_restricted_namespace(name):
    labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
    create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})


def volume_folder(name):
    return Path(os.environ["RIG"], "volumes", name)


def create_volume(name, access_mode):
    """A folder of the one node, which is as good as shared storage there."""
    folder, sandbox_root = volume_folder(name), Path(os.environ["RIG"]).stat().st_uid
    folder.mkdir(parents=True, exist_ok=True)
    for path in (folder, *folder.rglob("*")):
        os.chown(path, sandbox_root, sandbox_root)
    node = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["node1"]}
    spec = {
        "storageClassName": name,
        "accessModes": [access_mode],
        "capacity": {"storage": "10Gi"},
        "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [node]}]}},
    }
    kind = {"apiVersion": "v1", "kind": "PersistentVolume"}
    create(kind | {"metadata": {"name": name}, "spec": spec})


def helm(*arguments):
    return run("helm", "--namespace", NAMESPACE, *arguments)


def install(*flags):
    return helm(
        "upgrade", "--install", "scrimmage", CHART, *VALUES, "--wait", "--timeout=8m", *flags
    )


def upgrade(*flags):
    """Helm doesn't wait for the old pods to go, and they would still answer."""
    install(*flags)
    wait_for(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in get("pods")))
    return connect()


def set_node_gpus(count):
    patch = json.dumps({"status": {"capacity": {"nvidia.com/gpu": str(count)}}})
    kubectl("patch", "node", "node1", "--subresource=status", "--type=merge", "--patch", patch)


def secret(key):
    return base64.b64decode(get("secret", "scrimmage-keys")["data"][key]).decode()


def connect():
    address = get("service", "scrimmage-api")["spec"]["clusterIP"]
    return Service(f"http://{address}:8080", secret("api-key")).wait_until_ready()


def pods(component):
    return get("pods", "--selector", f"app.kubernetes.io/component={component}")


def of_job(kinds, job_id):
    return get(kinds, "--selector", f"scrimmage/job={job_id}")


def own_env_pod(job_id):
    found = get("pods", "--selector", f"scrimmage/job={job_id},scrimmage/own-env")
    return found[0] if found else None


def check_nothing_is_left(job_id):
    assert of_job("jobs,pods", job_id) == []
    # Kubernetes removes what a Job owned in its own time.
    wait_for(lambda: of_job("configmaps,networkpolicies", job_id) == [])


def describe():
    """What a failed test needs: the pods, the latest events and the ends of the logs."""
    events = kubectl("events").splitlines()[-30:]
    selector = "--selector=app.kubernetes.io/name=scrimmage"
    logs = kubectl("logs", selector, "--prefix", "--tail=25", "--ignore-errors")
    return "\n".join([kubectl("get", "pods,jobs,pvc"), *events, logs])


def check_weights_can_be_used(service, job):
    """The API puts a finished job's weights on the pool for chat, and so does an eval job's pod."""
    name = f"{job['id']}@{job['result']['best_step']}"
    request = {"model": job["id"], "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4}
    reply = service.call("POST", "/openai/v1/chat/completions", json=request)
    assert reply["model"] == name
    assert reply["usage"]["completion_tokens"] > 0

    scoring = {"kind": "eval", "game": "guess-the-number", "players": [job["id"], "base"]}
    scoring |= {"sampling": {"max_tokens_per_turn": 6}, "evaluation": {"episodes": 8}}
    players = service.wait_for_status(service.submit(scoring), "succeeded")["result"]["players"]
    invalid = {player["player"]: player["invalid_rate"] for player in players}
    assert invalid[job["id"]] < invalid["base"]
