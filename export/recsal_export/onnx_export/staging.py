"""Publishes a directory's files only after all of them are written and validated."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def stage_files(output_directory: Path, card_filename: str) -> Iterator[Path]:
    """Yield a temporary directory whose files move to `output_directory` on success.

    The card moves last, so its checksums detect an interrupted move.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".recsal-", dir=output_directory) as name:
        yield Path(name)
        for path in sorted(Path(name).iterdir(), key=lambda path: path.name == card_filename):
            path.replace(output_directory / path.name)
