"""The report format: a JSON Lines file in the output directory, with one record for each job."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal

import msgspec

REPORT_NAME = "report.jsonl"
RECORD_PREFIX = b'{"photo": "'


class Fingerprint(msgspec.Struct, frozen=True):
    """SHA-256 digests of everything that determines an output."""

    photo: str = msgspec.field(name="photo")
    mask: str = msgspec.field(name="mask")
    options: str = msgspec.field(name="options")


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """One line of a report. Version 0.1.0 wrote no key after `error`."""

    photo: str = msgspec.field(name="photo")
    output: str = msgspec.field(name="output")
    status: Literal["done", "failed", "skipped"] = msgspec.field(name="status")
    regions: list[dict[str, Any]] | None = msgspec.field(name="regions", default=None)
    error: str | None = msgspec.field(name="error", default=None)
    losses: list[str] | None = msgspec.field(name="losses", default=None)
    relative_output: str | None = msgspec.field(name="relative_output", default=None)
    output_digest: str | None = msgspec.field(name="output_sha256", default=None)
    fingerprint: Fingerprint | None = msgspec.field(name="input_sha256", default=None)
    crop: list[int] | None = msgspec.field(name="crop", default=None)


def find_report_path(directory: Path) -> Path:
    """Return the first of report.jsonl, report.1.jsonl, ... that is not another program's file."""
    names = (f"report.{index}.jsonl" if index else REPORT_NAME for index in count())
    return next(directory / name for name in names if not _is_foreign_file(directory / name))


def read_completed_records(directory: Path) -> dict[Path, Record]:
    """Return the latest "done" record for each output of the report in `directory`."""
    report_path = find_report_path(directory)
    if not report_path.exists():
        return {}
    return {
        get_output_path(directory, record): record
        for record in read_records(report_path)
        if record.status == "done"
    }


def get_output_path(directory: Path, record: Record) -> Path:
    return directory / (record.relative_output or record.output)


def open_report(path: Path) -> IO[bytes]:
    """Open a report for appending, and terminate a last line that a crash truncated."""
    file = path.open("a+b")
    if file.tell():
        file.seek(-1, os.SEEK_END)
        if file.read() != b"\n":
            file.write(b"\n")
    return file


def append_record(file: IO[bytes], record: Record) -> None:
    # Unlike msgspec.json, json accepts the surrogates in a file name that is not UTF-8.
    file.write(json.dumps(msgspec.to_builtins(record)).encode() + b"\n")
    file.flush()


def read_records(path: Path) -> Iterator[Record]:
    """Yield the valid lines. A crash may have truncated any line."""
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError, RecursionError):
                yield msgspec.convert(json.loads(line), Record)


def _is_foreign_file(path: Path) -> bool:
    if not path.exists(follow_symlinks=False):
        return False
    if not (path.is_file() and os.access(path, os.R_OK)):
        return True
    with path.open("rb") as file:
        first_line = file.readline()
    is_truncated_record = first_line.startswith(RECORD_PREFIX) and b"}" not in first_line
    return bool(first_line) and not is_truncated_record and not any(read_records(path))
