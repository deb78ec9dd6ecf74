"""Start a sampler: vLLM where it is installed, else the transformers engine."""

import json
import os
import sys
from pathlib import Path

from scrimmage.errors import ScrimmageError
from scrimmage.process.children import exit_with_parent
from scrimmage.process.gpu import NO_VLLM, gpus_are_withheld, lacks_vllm, vllm_program
from scrimmage.process.imports import without_collection
from scrimmage_vllm.launcher import vllm_command, vllm_environment
from scrimmage_vllm.markup import parser_flags
from scrimmage_vllm.options import parse_options


def main() -> None:
    options = parse_options(sys.argv[1:])
    if options.print_command:
        print(json.dumps(vllm_command(options, parser_flags(options.model))))
        return
    if isinstance(options.adapters_dir, Path):
        options.adapters_dir.mkdir(parents=True, exist_ok=True)
    program = vllm_program()
    if options.engine == "vllm" or (
        options.engine == "auto" and program and not gpus_are_withheld()
    ):
        if not program:
            raise ScrimmageError(
                "vLLM isn't installed. Run pip install '.[gpu]', or use --engine transformers."
            )
        exit_with_parent(across_exec=True)
        # vLLM builds kernels with programs that are installed beside it.
        path = os.pathsep.join([*os.get_exec_path(), str(Path(program).parent)])
        environment = os.environ | vllm_environment(options) | {"PATH": path}
        os.execve(program, vllm_command(options, parser_flags(options.model)), environment)
    if options.vllm_flags:
        raise ScrimmageError(f"Only vLLM takes {' '.join(options.vllm_flags)}.")
    if options.engine == "auto" and lacks_vllm():
        print(NO_VLLM, file=sys.stderr)
    exit_with_parent()
    with without_collection():
        from scrimmage_vllm.server import serve  # torch is imported only where it is used

    serve(options)


if __name__ == "__main__":
    try:
        main()
    except ScrimmageError as error:
        sys.exit(str(error))
