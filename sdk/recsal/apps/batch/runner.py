"""Running a batch and writing its report."""

import sys
from collections import Counter
from contextlib import ExitStack, closing

from recsal.apps.batch.fingerprint import hash_options
from recsal.apps.batch.journal import replay_journal
from recsal.apps.batch.local_executor import run_locally
from recsal.apps.batch.planning import plan_jobs
from recsal.apps.batch.report import REPORT_NAME, append_record, find_report_path, open_report
from recsal.apps.batch.request import BatchRequest
from recsal.apps.progress import print_above_progress, track_progress
from recsal.errors import RecsalError


def run_batch(request: BatchRequest) -> None:
    """Run every job of `request`, append their records to the report, and print a summary.

    Raises:
        RecsalError: At least one job failed, or the batch could not run.
    """
    replay_journal(request.output)
    jobs, options_digest = plan_jobs(request), hash_options(request)
    if request.ray_address:
        from recsal.apps.batch.ray_executor import run_on_ray

        records = run_on_ray(jobs, request, options_digest)
    else:
        records = run_locally(jobs, request, options_digest)
    request.output.mkdir(parents=True, exist_ok=True)
    report_path = find_report_path(request.output)
    if report_path.name != REPORT_NAME:
        print(f"recsal: {REPORT_NAME} is not a recsal report; using {report_path}", file=sys.stderr)
    counts = Counter[str]()
    with ExitStack() as stack:
        stack.callback(replay_journal, request.output)
        report = stack.enter_context(open_report(report_path))
        stack.enter_context(closing(records))
        for record in track_progress(records, len(jobs), "photo"):
            counts[record.status] += 1
            if record.status != "skipped":
                append_record(report, record)
            if record.error:
                print_above_progress(f"recsal: {record.photo!r}: {record.error}")
            if record.losses:
                losses = " and ".join(record.losses)
                print_above_progress(f"recsal: {record.output!r} lacks {losses}")
    print(f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed")
    if counts["failed"]:
        raise RecsalError(f"see {report_path} for the errors")
