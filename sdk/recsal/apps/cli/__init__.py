"""The `recsal` command."""

from recsal.apps.cli.dispatch import main

__all__ = ["main"]
