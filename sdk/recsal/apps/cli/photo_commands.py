"""`recsal predict`, `crop`, `reduce` and `emphasize`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import recsal
from recsal.apps.batch.request import BatchRequest, is_glob_pattern
from recsal.apps.jobs import (
    Job,
    format_region,
    run_job,
    write_output,
)
from recsal.apps.options import (
    EditOptions,
    PredictOptions,
    load_model_from_options,
)
from recsal.photo.encoding import warn_about_losses

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"}


def process_photos(request: BatchRequest) -> None:
    """Process one video, one photo or a batch, depending on the paths in `request`."""
    path, task, output = request.inputs[0], request.task, request.output
    is_one_file = len(request.inputs) == 1 and not (path.is_dir() or is_glob_pattern(path))
    if is_one_file and isinstance(task, EditOptions) and path.suffix.lower() in VIDEO_SUFFIXES:
        from recsal.apps.cli.video_command import edit_video

        job = Job(path, request.mask, output / path.name if output.is_dir() else output)
        validate_output_path(job.output, request.output_options.overwrite)
        edit_video(
            job, task, request.output_options, load_model_from_options(request.model_options)
        )
    elif is_one_file and not (output.is_dir() or request.ray_address):
        _process_photo(Job(path, request.mask, output), request)
    else:
        from recsal.apps.batch.runner import run_batch

        run_batch(request)


def _process_photo(job: Job, request: BatchRequest) -> None:
    validate_output_path(job.output, request.output_options.overwrite)
    is_edit = isinstance(request.task, EditOptions)
    is_prediction = isinstance(request.task, PredictOptions)
    reject_input_as_output(job.output, [job.photo] if is_prediction else request.mask_paths)
    model = load_model_from_options(request.model_options)
    result = run_job(job, request.task, request.output_options, model)
    if result.data is not None:
        write_output(job.output, result.data, request.output_options.overwrite)
    warn_about_losses(result.losses)
    if result.crop:
        print(*result.crop, sep=",")
    for region in result.regions:
        print_region(region["box"], format_region(region))
    if not result.regions and is_edit:
        reason = "No distraction was found" if job.mask is None else "The mask is empty"
        print(f"{reason}, so nothing was edited.")


def validate_output_path(path: Path, overwrite: bool) -> None:
    """Reject an unwritable `path` before the computation starts."""
    if path.exists() and not overwrite:
        raise recsal.PhotoError(f"{str(path)!r} exists; pass --overwrite to replace it")
    if not path.parent.is_dir():
        raise recsal.PhotoError(f"cannot write {str(path)!r}: its directory does not exist")


def reject_input_as_output(output: Path, inputs: Iterable[Path]) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise recsal.PhotoError(f"the output {str(output)!r} is an input: choose another output")


def print_region(box: Sequence[int], description: str) -> None:
    print(f"{','.join(map(str, box))}: {description}")
