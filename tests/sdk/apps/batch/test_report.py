import json
import os
import signal
import threading
from pathlib import Path

import pytest

import recsal
from recsal.apps.batch import execution
from recsal.apps.batch.report import Record, append_record, open_report, read_completed_records
from support.batches import list_files, read_outputs, read_report, run_recsal, write_photo


@pytest.mark.parametrize(
    "content",
    [b'{"note": "mine"}\n', b'[1]\n"done"\n', b'{"photo": "a", "status": "done"}\n', b"\xff\x00"],
)
def test_foreign_report_is_preserved_and_hides_nothing(content):
    write_photo("photos/2026/a.jpg")
    Path("out").mkdir()
    for directory in ("photos/2026", "out"):
        Path(directory, "report.jsonl").write_bytes(content)
    for _ in range(2):
        assert run_recsal("predict photos -o out") == 0
    assert list_files("out") == ["2026/a.jpg.png", "report.1.jsonl", "report.jsonl"]
    assert Path("out/report.jsonl").read_bytes() == content
    assert len(read_report("out", "report.1.jsonl")) == 1


def test_version1_record_is_read(tmp_path):
    output = tmp_path / "a.jpg"
    line = {"photo": "/photos/a.jpg", "output": str(output), "status": "done", "regions": []}
    Path("report.jsonl").write_text(json.dumps(line))
    expected = Record("/photos/a.jpg", str(output), "done", [])
    assert read_completed_records(tmp_path) == {output: expected}


def test_record_round_trips_file_name_that_is_not_utf8(tmp_path):
    name = os.fsdecode(b"caf\xe9.jpg")
    record = Record(name, name, "done", relative_output=name)
    with open_report(tmp_path / "report.jsonl") as file:
        append_record(file, record)
    assert read_completed_records(tmp_path) == {tmp_path / name: record}


def interrupt_process():
    os.kill(os.getpid(), signal.SIGINT)


def fail_backend():
    raise recsal.BackendError("the device was lost")


@pytest.fixture
def sigint_handler():
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.mark.parametrize(
    ("stop_batch", "expected_status"), [(interrupt_process, 130), (fail_backend, 1)]
)
def test_report_lists_every_output_of_a_stopped_batch(
    stop_batch, expected_status, sigint_handler, monkeypatch
):
    for index in range(12):
        write_photo(f"photos/{index:02}.png")
    write_output, second_output_written = execution.write_output, threading.Event()

    def write_output_or_stop(path, data, overwrite):
        if path.name.startswith("00"):  # stop while a later output waits for its report line
            assert second_output_written.wait(60)
            stop_batch()
        write_output(path, data, overwrite)
        second_output_written.set()

    monkeypatch.setattr(execution, "write_output", write_output_or_stop)
    assert run_recsal("predict photos -o out") == expected_status
    reported = {record["relative_output"] for record in read_report("out")}
    assert reported == read_outputs("out").keys()
    assert 0 < len(reported) < 12
