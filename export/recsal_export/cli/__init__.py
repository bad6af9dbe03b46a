"""The `recsal-export` command. It imports PyTorch only after the arguments have been parsed."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from recsal.apps.cli.runner import EXIT_FAILURE, run_command
from recsal_export.cli.parser import PROGRAM_NAME, create_parser
from recsal_export.onnx_export.engines import write_engines


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with `arguments`, by default the process's, and return its exit status."""
    options = create_parser().parse_args(arguments)
    if options.command == "engine":
        return run_command(PROGRAM_NAME, _build_engines, options)
    try:
        from recsal_export.cli.commands import COMMANDS
    except ModuleNotFoundError as error:
        print(f"{PROGRAM_NAME}: {error.name} is missing: install recsal[train]", file=sys.stderr)
        return EXIT_FAILURE
    return run_command(PROGRAM_NAME, COMMANDS[options.command], options)


def _build_engines(options: Namespace) -> None:
    for path in write_engines(options.model, options.device, options.precision):
        print(f"Wrote {path}")
