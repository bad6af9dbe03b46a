"""Argument parsing and error handling shared by `recsal` and `recsal-export`."""

import argparse
import math
import sys
import warnings
from collections.abc import Callable
from typing import NoReturn

from recsal.errors import RecsalError

EXIT_FAILURE = 1
EXIT_USAGE = 2
EXIT_INTERRUPTED = 130


class Parser(argparse.ArgumentParser):
    """Reports a usage error in one line."""

    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE, f"{self.prog}: {message} (see --help)\n")


def create_positive_parser[Number: (int, float)](
    number_type: type[Number],
) -> Callable[[str], Number]:
    """Return an argparse `type` that accepts a finite `number_type` greater than 0."""

    def parse_positive(text: str) -> Number:
        try:
            if 0 < (number := number_type(text)) < math.inf:
                return number
        except ValueError:
            pass
        expected = "integer" if number_type is int else "number"
        raise argparse.ArgumentTypeError(f"expected a positive {expected}, got {text!r}")

    return parse_positive


def run_command[Arguments](
    program: str, command: Callable[[Arguments], None], arguments: Arguments
) -> int:
    """Run `command` and return the exit status. Errors and warnings print as one line each."""

    def print_message(message: object, *_: object, **__: object) -> None:
        print(f"{program}: {message}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = print_message
            command(arguments)
    except (RecsalError, OSError, ValueError) as error:
        print_message(error)
        return EXIT_FAILURE
    except KeyboardInterrupt:
        print_message("interrupted")
        return EXIT_INTERRUPTED
    return 0
