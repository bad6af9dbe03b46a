"""Interleaved timing."""

import time
from collections.abc import Callable

import numpy as np

from common.reporting import print_header, print_row

type Job = Callable[[], object]


def measure_median_times(jobs: dict[str, Job], round_count: int) -> dict[str, float]:
    """Return each job's median time in ms. Jobs are interleaved, so load affects them equally."""
    times_ms: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(round_count):
        for name, job in jobs.items():
            job()  # warms the CPU caches after the previous job
            start_time = time.perf_counter()
            job()
            times_ms[name].append(1000 * (time.perf_counter() - start_time))
    return {name: float(np.median(values)) for name, values in times_ms.items()}


def print_timing_header() -> None:
    print_header("Job", "ms", "Baseline", "ms", "Ratio")


def compare_times(
    jobs: dict[str, Job], baseline_name: str, baseline: Job, round_count: int
) -> None:
    """Time `jobs` and `baseline`, and print one table row per job."""
    *times_ms, baseline_ms = measure_median_times(
        jobs | {baseline_name: baseline}, round_count
    ).values()
    for name, time_ms in zip(jobs, times_ms, strict=True):
        print_row(
            name,
            f"{time_ms:.4g}",
            baseline_name,
            f"{baseline_ms:.4g}",
            f"{time_ms / baseline_ms:.3g}",
        )
