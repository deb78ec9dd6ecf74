"""Start a sampler: vLLM where it is installed, else the transformers engine."""

import json
import os
import shutil
import sys

from scrimmage.errors import ScrimmageError
from scrimmage.processes import exit_with_parent
from scrimmage_vllm.launcher import gpus_are_withheld, vllm_command, vllm_environment
from scrimmage_vllm.options import parse_options


def main() -> None:
    options = parse_options(sys.argv[1:])
    if options.print_command:
        print(json.dumps(vllm_command(options)))
        return
    options.adapters_dir.mkdir(parents=True, exist_ok=True)
    installed = shutil.which("vllm") is not None
    if options.engine == "vllm" or (
        options.engine == "auto" and installed and not gpus_are_withheld()
    ):
        if not installed:
            raise ScrimmageError("There is no `vllm` on PATH. Use --engine transformers.")
        exit_with_parent(across_exec=True)
        os.execvpe("vllm", vllm_command(options), os.environ | vllm_environment(options))
    if options.vllm_flags:
        raise ScrimmageError(f"Only vLLM takes {' '.join(options.vllm_flags)}.")
    exit_with_parent()
    from scrimmage_vllm.server import serve  # torch is imported only where it is used

    serve(options)


if __name__ == "__main__":
    try:
        main()
    except ScrimmageError as error:
        sys.exit(str(error))
