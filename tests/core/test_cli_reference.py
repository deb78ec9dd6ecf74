import subprocess
import sys

from tests.support import ROOT


def test_the_command_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "scripts/cli_reference.py"])
    assert generated == (ROOT / "docs/reference/cli.md").read_bytes()
