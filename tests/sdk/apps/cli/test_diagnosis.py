import json
import sys
from types import SimpleNamespace

import psutil

from recsal.apps.cli import diagnosis
from support.batches import run_recsal


def test_bench_reports_peak_working_set_on_windows(monkeypatch, capsys):
    monkeypatch.setattr(diagnosis, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setitem(sys.modules, "resource", None)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(peak_wset=7e6))
    assert run_recsal("bench --batches 1 --seconds 0.001 --json") == 0
    assert json.loads(capsys.readouterr().out)["peak_host_mb"] == 7
