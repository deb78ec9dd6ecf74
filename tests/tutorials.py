"""Follows a page of docs/tutorials in Bash, as its reader would.

- An `sh` block is run.
- A `console` block's `$` lines are run, and its `>` lines are typed into them. Its other lines
  must be printed, apart from `...`. Output that varies goes in a `text` block, which is ignored.
- A block after "Save this as `NAME`:" is written to that file.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT, tiny_job

BLOCK = re.compile(r"(?:Save\sthis\sas\s`([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```$", re.M | re.S)
TYPED = re.compile(r"(?:Player \d+)?> (.*)")
# The trap ends what a page leaves in the background.
PREAMBLE = "set -euo pipefail; trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT"


def sections(page):
    """Each section's text, by its heading."""
    _, *parts = re.split(r"^## (.+)\n", (ROOT / "docs/tutorials" / page).read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def appending(program, subcommands, words):
    """A shell function that adds `words` to those of a program's commands."""
    add = f'case $1 in {"|".join(subcommands)}) set -- "$@" {shlex.join(map(str, words))};; esac'
    return f'{program}() {{ {add}; command {program} "$@"; }}'


def tiny_settings(model, **changes):
    """The one substitution: a job keeps its task, and takes the rest from `tiny_job`."""
    job = tiny_job(model, **changes)
    fields = {"model": job.pop("model")}
    del job["game"]
    for name, section in job.items():
        fields |= {f"{name}.{key}": value for key, value in section.items()}
    flags = [f"--set={field}={json.dumps(value)}" for field, value in fields.items()]
    return appending("scrimmage", ("train", "validate", "submit"), flags)


def follow(folder, *texts, substitution=""):
    """Runs the texts' blocks in one shell, and returns all that it printed."""
    script, promised = [], []
    for file, language, body in BLOCK.findall("\n".join(texts)):
        if file:
            script.append(f"cat > {shlex.quote(file)} <<'END'\n{body}END")
        elif language == "sh":
            script.append(body)
        elif language == "console":
            for exchange in re.split(r"^\$ ", body, flags=re.M)[1:]:
                command, *lines = exchange.splitlines()
                typed = "".join(f"{found[1]}\n" for found in map(TYPED.match, lines) if found)
                script.append(f"{command} <<'END'\n{typed}END")
                promised += [line for line in lines if line != "..." and not TYPED.match(line)]
    assert script, "There is nothing to follow."
    done = subprocess.run(
        ["bash", "-c", "\n".join([PREAMBLE, substitution, *script])],
        cwd=folder,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    missing = [line for line in promised if line not in done.stdout]
    assert not missing, f"The page shows {missing}, but this was printed:\n{done.stdout}"
    return done.stdout
