"""Running one job of a batch: skipping it, writing its output, or recording why it failed."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import recsal
from recsal.apps.batch.fingerprint import compute_fingerprint, hash_bytes, hash_file
from recsal.apps.batch.journal import append_to_journal
from recsal.apps.batch.planning import PlannedJob
from recsal.apps.batch.report import Fingerprint, Record
from recsal.apps.batch.request import BatchRequest
from recsal.apps.jobs import run_job, write_output
from recsal.apps.options import PredictOptions
from recsal.photo import read_photo

OVERWRITE_HINT = "pass --overwrite or choose another output directory"


@dataclass(frozen=True)
class JobExecutor:
    """Runs the jobs of `request`. Thread-safe."""

    request: BatchRequest
    options_digest: str
    model: recsal.Model
    cancel: threading.Event = field(default_factory=threading.Event)

    def execute_job(self, planned: PlannedJob, staging_path: Path | None = None) -> Record:
        """Run one job, and write its output to `staging_path` if given, else to its final path.

        Raises:
            BackendError, ModelError, Cancelled: These end the batch. Any other error is returned
                as a "failed" record.
        """
        if planned.rejection:
            return create_failure_record(planned, planned.rejection)
        try:
            return self._produce_output(planned, staging_path)
        except (recsal.BackendError, recsal.ModelError, recsal.Cancelled):
            raise
        except (recsal.RecsalError, OSError, ValueError) as error:
            return create_failure_record(planned, str(error))
        except Exception as error:  # a decoder's or an allocator's error affects only this photo
            message = " ".join(f"{type(error).__name__}: {error}".split())
            return create_failure_record(planned, message)

    def _produce_output(self, planned: PlannedJob, staging_path: Path | None) -> Record:
        job, overwrite = planned.job, self.request.output_options.overwrite
        fingerprint = compute_fingerprint(job, self.options_digest)
        keeps_existing_output = job.output.exists() and not overwrite
        if self._is_up_to_date(planned, fingerprint):
            return Record(str(job.photo), str(job.output), "skipped")
        result = run_job(
            job, self.request.task, self.request.output_options, self.model, self.cancel
        )
        if result.data is None:
            output_digest = fingerprint.photo
        elif keeps_existing_output:
            output_digest = self._verify_unrecorded_output(job.output, result.data)
        else:
            output_digest = hash_bytes(result.data)
        record = Record(
            photo=str(job.photo),
            output=str(job.output),
            status="done",
            regions=result.regions,
            losses=result.losses,
            relative_output=planned.relative_output,
            output_digest=output_digest,
            fingerprint=fingerprint,
            crop=list(result.crop) if result.crop else None,
        )
        if result.data is not None and not keeps_existing_output:
            job.output.parent.mkdir(parents=True, exist_ok=True)
            if job.is_in_place and not staging_path:
                append_to_journal(self.request.output, record)
            write_output(staging_path or job.output, result.data, overwrite or bool(staging_path))
        return record

    def _is_up_to_date(self, planned: PlannedJob, fingerprint: Fingerprint) -> bool:
        """Whether the report shows that the output came from `fingerprint` and can be skipped.

        Raises:
            PhotoError: It came from other inputs, and `overwrite` is false.
        """
        job, record = planned.job, planned.previous_record
        if not (record and record.fingerprint and job.output.exists()):
            return False
        recorded = record.fingerprint
        if job.is_in_place:  # the input is the earlier output: do not edit it twice
            same_edit = (
                recorded.mask == fingerprint.mask and recorded.options == fingerprint.options
            )
            return same_edit and fingerprint.photo == record.output_digest
        if self.request.output_options.overwrite or hash_file(job.output) != record.output_digest:
            return False
        if recorded == fingerprint:
            return True
        if recorded.photo != fingerprint.photo:
            difference = f"from a different photo, then at {record.photo!r}"
        elif recorded.mask != fingerprint.mask:
            difference = "with a different mask"
        else:
            difference = "with different options"
        raise recsal.PhotoError(f"{str(job.output)!r} was made {difference}: {OVERWRITE_HINT}")

    def _verify_unrecorded_output(self, path: Path, expected_data: bytes) -> str:
        """Return the digest of `path` if it equals the recomputed output, else raise `PhotoError`.

        SIGKILL can leave an output without a record, and version 0.1.0 recorded no digests.
        """
        digest, task = hash_file(path), self.request.task
        if digest == hash_bytes(expected_data) or (
            isinstance(task, PredictOptions) and _has_same_pixels(path, expected_data, task)
        ):
            return digest
        raise recsal.PhotoError(
            f"{str(path)!r} exists and differs from the result for this photo, mask and options: "
            f"{OVERWRITE_HINT}"
        )


def create_failure_record(planned: PlannedJob, message: str) -> Record:
    return Record(str(planned.job.photo), str(planned.job.output), "failed", error=message)


def _has_same_pixels(path: Path, data: bytes, options: PredictOptions) -> bool:
    """Compare two saliency maps, which have no metadata, regardless of the encoder's version."""
    try:
        existing = read_photo(path, options.max_pixels).pixels
    except recsal.RecsalError:
        return False
    return np.array_equal(existing, read_photo(data, options.max_pixels).pixels)
