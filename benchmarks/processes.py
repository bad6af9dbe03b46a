"""Whole-process measurements: cold starts, an edit's peak memory, and batch throughput."""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import psutil

from common.inputs import create_disc_mask, create_photo, encode_jpeg
from common.timing import compare_times
from recsal.backends.config import get_usable_thread_count

RECSAL_COMMAND = [
    sys.executable,
    "-c",
    "import sys; from recsal.apps.cli import main; sys.exit(main())",
]
DEPENDENCY_IMPORTS = "import numpy, cv2, pyvips"
run_process = partial(subprocess.run, check=True, capture_output=True)


def measure_cold_starts(directory: Path, threads: int) -> None:
    (photo := directory / "cold.jpg").write_bytes(encode_jpeg(create_photo(640, 480)))
    python = [sys.executable, "-c"]
    import_jobs = {"`import recsal`": partial(run_process, [*python, "import recsal"])}
    compare_times(
        import_jobs,
        "importing NumPy, OpenCV and pyvips",
        partial(run_process, [*python, DEPENDENCY_IMPORTS]),
        5,
    )
    shared_arguments = [
        photo,
        "-o",
        directory / "cold.png",
        "--overwrite",
        "--threads",
        str(threads),
    ]
    commands = {
        f"a cold `recsal {name}`, 0.3 MP": partial(
            run_process, [*RECSAL_COMMAND, name, *shared_arguments, *extra_arguments]
        )
        for name, extra_arguments in {
            "predict": [],
            "find": [],
            "reduce": ["--mask", "330,280,440,400"],
            "emphasize": ["--mask", "330,280,440,400"],
        }.items()
    }
    compare_times(
        commands,
        "those and ONNX Runtime",
        partial(run_process, [*python, f"{DEPENDENCY_IMPORTS}, onnxruntime"]),
        3,
    )


def monitor_command(*arguments: object) -> tuple[float, float, list[float]]:
    """Return a command's wall seconds, its CPU seconds, and samples of its peak memory in MB."""
    start_time, peaks_mb, cpu_seconds = time.perf_counter(), [], 0.0
    with psutil.Popen(
        [*RECSAL_COMMAND, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peaks_mb += [int(status.split()[0]) * 1024 / 1e6] if status else []
            cpu_seconds = sum(process.cpu_times()[:2])
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"recsal {arguments[0]} exited with status {process.returncode}")
    return time.perf_counter() - start_time, cpu_seconds, peaks_mb


def measure_peak_memory(directory: Path, threads: int) -> None:
    photo, mask, output = directory / "large.jpg", directory / "large.png", directory / "edited.jpg"
    for width, height in ((4000, 3000), (12648, 9486)):
        photo.write_bytes(encode_jpeg(create_photo(width, height)))
        cv2.imwrite(mask, create_disc_mask((height, width), 0.05))
        options = "--mask", mask, "-o", output, "--overwrite", "--threads", threads
        for operator in ("auto", "laplacian"):
            seconds, _, peaks_mb = monitor_command(
                "reduce", photo, *options, "--operator", operator
            )
            print(f"{operator}, {width}x{height}: {seconds:.1f} s, {peaks_mb[-1]:.0f} MB")


def measure_batch_throughput(directory: Path, threads: int) -> None:
    photo = create_photo(640, 480)
    for name, photo_count, extra_arguments in (
        ("predict", 2000, []),
        ("reduce", 40, ["--mask", "330,280,440,400"]),
    ):
        (photos := directory / f"{name}-{threads}").mkdir()
        for index in range(photo_count):
            (photos / f"{index}.jpg").write_bytes(encode_jpeg(np.roll(photo, index, 1)))
        thread_arguments = [] if threads == get_usable_thread_count() else ["--threads", threads]
        seconds, cpu_seconds, peaks_mb = monitor_command(
            name, photos, "-o", photos / "out", *thread_arguments, *extra_arguments
        )
        print(
            f"`recsal {name}`, {photo_count} photos: {photo_count / seconds:.1f} a second, "
            f"{cpu_seconds / seconds / threads:.0%} busy; "
            f"{peaks_mb[len(peaks_mb) // 5]:.0f} MB after 20%, {peaks_mb[-1]:.0f} at the end"
        )
