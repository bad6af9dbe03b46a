"""The SDK's side effects on a host process. Most tests need a fresh interpreter."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import numpy as np
import pytest
from PIL import Image

import recsal
from support.images import DISTRACTOR_BOX

WORKLOAD_SOURCE = f"""
def run_workload(model=None):
    recsal.predict("photo.jpg", model=model).overlay()
    for operator in ("warp", "recolor", "conv", "laplacian"):
        box = {tuple(DISTRACTOR_BOX)}
        edit = recsal.reduce_distraction("photo.jpg", box, operator=operator, model=model)
        edit.encode("jpeg")
"""


@pytest.fixture
def run_program(photo_and_mask, tmp_path):
    Image.fromarray(photo_and_mask[0]).save(tmp_path / "photo.jpg")

    def run_program(program):
        environment_without_home = {"HOME": "/nonexistent", "TMPDIR": "/nonexistent"}
        command = [sys.executable, "-B", "-c", WORKLOAD_SOURCE + dedent(program)]
        result = subprocess.run(
            command, capture_output=True, text=True, cwd=tmp_path, env=environment_without_home
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run_program


def test_sdk_has_no_global_side_effects(run_program, tmp_path):
    assert (
        run_program("""
        import logging, os, sys, warnings
        import cv2, numpy, pyvips, PIL.Image

        def get_global_settings():
            return (
                logging.root.handlers[:], logging.root.level, logging.root.manager.disable,
                warnings.filters[:], numpy.geterr(), numpy.random.get_state()[1].tolist(),
                cv2.getNumThreads(), pyvips.concurrency_get(), pyvips.cache_get_max(),
                PIL.Image.MAX_IMAGE_PIXELS, sys.path[:],
            )

        def reject_side_effects(event, arguments):
            is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            assert not is_write and not event.startswith(("socket.", "subprocess.")), arguments

        before, environment = get_global_settings(), dict(os.environ)
        sys.addaudithook(reject_side_effects)
        import recsal
        run_workload()
        assert get_global_settings() == before
        assert dict(os.environ) == environment | {"ORT_DISABLE_TELEMETRY": "1"}
        assert "torch" not in sys.modules
    """)
        == ""
    )
    assert list(tmp_path.iterdir()) == [tmp_path / "photo.jpg"]


def test_sdk_respects_thread_limit_and_uses_no_cpu_when_idle(run_program):
    other_thread_cpu_ratio, idle_cpu_seconds = run_program("""
        import time, recsal
        model = recsal.load_model(backend="cpu", threads=1)
        run_workload(model)
        time.sleep(0.5)
        start = time.process_time(), time.thread_time()
        run_workload(model)
        main_thread_seconds = time.thread_time() - start[1]
        print((time.process_time() - start[0] - main_thread_seconds) / main_thread_seconds)
        run_workload()
        start = time.process_time()
        time.sleep(0.5)
        print(time.process_time() - start)
    """).split()
    assert float(other_thread_cpu_ratio) < 0.1 and float(idle_cpu_seconds) < 0.05


@pytest.mark.skipif(sys.platform != "linux", reason="requires sched_setaffinity")
def test_default_thread_count_follows_cpu_affinity(run_program):
    assert (
        run_program("""
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import recsal
        print(recsal.load_model().threads)
    """)
        == "1\n"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="requires fork")
def test_predict_works_in_a_child_forked_during_prediction(run_program):
    assert (
        run_program("""
        import os, signal, threading, warnings, recsal
        warnings.filterwarnings("ignore", ".*multi-threaded")  # intentional here
        stop = threading.Event()
        def predict_until_stopped():
            while not stop.is_set():
                recsal.predict("photo.jpg")
        expected = recsal.predict("photo.jpg").density
        threading.Thread(target=predict_until_stopped).start()
        for _ in range(8):
            if not (child := os.fork()):
                signal.alarm(20)
                os._exit(int((recsal.predict("photo.jpg").density != expected).any()))
            print(os.waitpid(child, 0)[1], end=" ", flush=True)
        stop.set()
    """)
        == "0 " * 8
    )


def test_save_keeps_the_old_file_if_the_process_is_killed(photo_and_mask, tmp_path):
    Image.fromarray(photo_and_mask[0]).save(path := tmp_path / "photo.png")
    before = path.read_bytes()
    program = f"""
        import os, recsal
        os.fsync = lambda _: os._exit(9)
        edit = recsal.reduce_distraction({str(path)!r}, {tuple(DISTRACTOR_BOX)})
        edit.save({str(path)!r}, overwrite=True)
    """
    assert subprocess.run([sys.executable, "-c", dedent(program)]).returncode == 9
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_concurrent_edits_equal_serial_edits(photo_and_mask):
    def edit_scene(operator):
        return recsal.reduce_distraction(*photo_and_mask, operator=operator).image

    operators = ["warp", "recolor", "conv", "laplacian"]
    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(
            list(pool.map(edit_scene, operators * 2)), list(map(edit_scene, operators)) * 2
        )
