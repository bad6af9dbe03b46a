"""A write-ahead log of in-place outputs, so that a killed batch never edits a photo twice.

An output's record is on disk before the output replaces its photo. The file has the report's
format, and exists only while a batch runs or after one was killed.
"""

import os
import threading
from pathlib import Path

from recsal.apps.batch.fingerprint import hash_file
from recsal.apps.batch.report import (
    Record,
    append_record,
    find_report_path,
    get_output_path,
    open_report,
    read_completed_records,
    read_records,
)

JOURNAL_NAME = ".recsal-journal.jsonl"

_APPEND_LOCK = threading.Lock()


def append_to_journal(directory: Path, record: Record) -> None:
    """Durably record an output that is about to be written. Thread-safe."""
    with _APPEND_LOCK, open_report(directory / JOURNAL_NAME) as journal:
        append_record(journal, record)
        os.fsync(journal.fileno())


def replay_journal(directory: Path) -> None:
    """Add each written output that the report lacks to the report, and delete the journal."""
    journal_path = directory / JOURNAL_NAME
    if not journal_path.exists():
        return
    reported = read_completed_records(directory)
    with open_report(find_report_path(directory)) as report:
        for record in read_records(journal_path):
            output = get_output_path(directory, record)
            if (
                reported.get(output) != record
                and output.is_file()
                and hash_file(output) == record.output_digest
            ):
                append_record(report, record)
        os.fsync(report.fileno())
    journal_path.unlink(missing_ok=True)
