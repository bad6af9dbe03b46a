from pathlib import Path

import pytest

from recsal.apps.batch import execution, runner
from support.batches import (
    FAST_EDIT,
    list_files,
    read_outputs,
    read_report,
    run_recsal,
    write_photo,
)

IN_PLACE_EDIT = f"reduce photos {FAST_EDIT} -o photos --overwrite"


@pytest.mark.parametrize("is_output_written", [True, False])
def test_rerun_after_kill_edits_photo_exactly_once(monkeypatch, is_output_written):
    write_photo("photos/a.png")
    assert run_recsal(f"reduce photos {FAST_EDIT} -o expected") == 0
    with monkeypatch.context() as patch:  # omits every write that would follow a SIGKILL
        patch.setattr(runner, "append_record", lambda *_: None)
        patch.setattr(runner, "replay_journal", lambda _: None)
        if not is_output_written:
            patch.setattr(execution, "write_output", lambda *_: None)
        run_recsal(IN_PLACE_EDIT)
    Path("photos").rename("moved")
    assert run_recsal(IN_PLACE_EDIT.replace("photos", "moved")) == 0
    assert read_outputs("moved") == read_outputs("expected")
    assert [record["status"] for record in read_report("moved")] == ["done"]
    assert list_files("moved") == ["a.png", "report.jsonl"]
