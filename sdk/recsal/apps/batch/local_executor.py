"""Running a batch on a thread pool."""

from collections.abc import Generator
from functools import partial
from itertools import takewhile

from recsal.apps.batch.execution import JobExecutor
from recsal.apps.batch.interrupts import defer_termination
from recsal.apps.batch.planning import PlannedJob
from recsal.apps.batch.report import Record
from recsal.apps.batch.request import BatchRequest
from recsal.apps.options import load_model_from_options
from recsal.errors import Cancelled, RecsalError
from recsal.utils.parallel_map import capture_error, map_with_prefetch


def run_locally(
    jobs: list[PlannedJob], request: BatchRequest, options_digest: str
) -> Generator[Record]:
    """Yield the record of each job in order.

    A termination signal or a fatal error cancels the running edits, and is raised only after the
    record of every written output has been yielded.
    """
    model = load_model_from_options(request.model_options)
    thread_count = request.model_options.threads or model.threads + 1  # one often waits for I/O
    worker_model = model.create_worker_model()
    fatal_error = None
    with defer_termination() as cancel:
        executor = JobExecutor(request, options_digest, worker_model, cancel)
        execute_job = partial(capture_error, executor.execute_job)
        pending_jobs = takewhile(lambda _: not cancel.is_set(), jobs)
        for result in map_with_prefetch(execute_job, pending_jobs, thread_count):
            if not isinstance(result, RecsalError):
                yield result
            elif not isinstance(result, Cancelled):
                fatal_error = fatal_error or result
                cancel.set()
    if fatal_error:
        raise fatal_error
