import pickle
import secrets
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from recsal.apps.batch.planning import plan_jobs
from recsal.apps.batch.ray_executor import Node, WorkerPool, plan_worker_pool
from recsal.apps.batch.ray_worker import MAX_CRASH_COUNT, RayWorker
from recsal.apps.batch.request import BatchRequest
from recsal.apps.options import ModelOptions, OutputOptions, PredictOptions
from support.batches import read_outputs, read_report, run_recsal, write_photo
from support.network import find_free_port

PHOTO_COUNT = 96
TIMEOUT_S = 240


@pytest.mark.parametrize(
    ("nodes", "options", "expected"),
    [
        ([Node(32, 1, False), Node(8, 0, False)], ModelOptions(), WorkerPool(40, 1, 0, "cpu")),
        ([Node(6, 0, False)] * 2, ModelOptions(threads=4), WorkerPool(2, 4, 0, "cpu")),
        ([Node(32, 2, True), Node(16, 1, False)], ModelOptions(), WorkerPool(3, 16, 1, "auto")),
        ([Node(8, 1, True)], ModelOptions(backend="torch"), WorkerPool(1, 8, 1, "torch")),
    ],
)
def test_plan_worker_pool_uses_every_core(nodes, options, expected):
    assert plan_worker_pool(nodes, options) == expected


def test_worker_fails_job_that_repeatedly_kills_it(tmp_path, monkeypatch):
    write_photo("photos/a.png")
    request = BatchRequest(
        (Path("photos"),), None, Path("out"), PredictOptions(), OutputOptions(), ModelOptions()
    )
    row = {"jobs": pickle.dumps(list(enumerate(plan_jobs(request))))}
    worker = RayWorker(request, "", tmp_path)
    monkeypatch.setattr("recsal.predict", lambda *_, **__: sys.exit())
    for _ in range(MAX_CRASH_COUNT):
        with pytest.raises(SystemExit):
            worker(row)
    (result,) = pickle.loads(worker(row)["results"])
    assert "the worker died 3 times" in result.record.error


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Yield the process and address of a node that declares a GPU which no backend can use."""
    # With this file, Ray does not query cloud metadata hosts.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # bind to loopback only
    port = find_free_port()
    options = (
        f"--head --block --port={port} --num-cpus=2 --num-gpus=1 --include-dashboard=false "
        "--disable-usage-stats --object-store-memory=200000000"
    )
    command = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", *options.split()]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as head:
        assert any("--block" in line for line in head.stdout)
        yield head, f"127.0.0.1:{port}"
        for process in [head, *head.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker by its process title")
def test_ray_matches_local_batch_when_a_worker_is_killed(cluster):
    head, address = cluster
    for index in range(PHOTO_COUNT):
        write_photo(f"photos/{index}.png", seed=index)
    assert run_recsal("predict photos -o local") == 0
    program = "import sys; from recsal.apps.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "predict", "photos", "-o", "remote", "--ray", address]
    with subprocess.Popen(command) as driver:
        while driver.poll() is None and not any(Path("remote").glob(".recsal-*/*")):
            time.sleep(0.01)
        processes = head.children(recursive=True)
        next(worker for worker in processes if "MapWorker" in " ".join(worker.cmdline())).kill()
        assert len(list(Path("remote").glob("*.png"))) < PHOTO_COUNT
        assert driver.wait(TIMEOUT_S) == 0
    assert read_outputs("remote") == read_outputs("local")
    assert [record["status"] for record in read_report("remote")] == ["done"] * PHOTO_COUNT
