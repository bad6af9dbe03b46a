"""The code that runs on the nodes of a Ray cluster."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from recsal.apps.batch.execution import JobExecutor, create_failure_record
from recsal.apps.batch.planning import PlannedJob
from recsal.apps.batch.report import Record
from recsal.apps.batch.request import BatchRequest
from recsal.apps.options import ModelOptions, load_model_from_options
from recsal.utils.parallel_map import map_with_prefetch

MAX_CRASH_COUNT = 3  # for one job; Ray Data retries the block of a dead worker without limit


class StagedResult(NamedTuple):
    job_index: int
    record: Record
    staged_path: Path | None  # None if the job wrote no output


class RayWorker:
    """Runs blocks of jobs, and writes each output to `staging_directory` under its job index.

    It changes no file outside that directory, so Ray can safely retry a block.
    """

    def __init__(self, request: BatchRequest, options_digest: str, staging_directory: Path) -> None:
        model = load_model_from_options(request.model_options)
        self.executor = JobExecutor(request, options_digest, model.create_worker_model())
        self.thread_count = model.threads
        self.staging_directory = staging_directory

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        results = map_with_prefetch(self._run_job, pickle.loads(row["jobs"]), self.thread_count)
        return {"results": pickle.dumps(list(results))}

    def _run_job(self, indexed_job: tuple[int, PlannedJob]) -> StagedResult:
        index, planned = indexed_job
        staging_path = self.staging_directory / str(index)
        # The marker grows by one byte for each attempt, and remains only if the process dies.
        marker_path = self.staging_directory / f"{index}.attempts"
        with marker_path.open("ab") as marker:
            crash_count = marker.tell()
            marker.write(b"\0")
        if crash_count >= MAX_CRASH_COUNT:
            message = f"the worker died {MAX_CRASH_COUNT} times while processing this photo"
            return StagedResult(index, create_failure_record(planned, message), None)
        staging_path.unlink(missing_ok=True)  # from an earlier attempt at this block
        record = self.executor.execute_job(planned, staging_path)
        marker_path.unlink(missing_ok=True)
        return StagedResult(index, record, staging_path if staging_path.exists() else None)


def can_use_gpu(options: ModelOptions) -> bool:
    """Whether the "auto" backend selects a GPU on this node."""
    return load_model_from_options(replace(options, backend="auto")).backend != "cpu"
