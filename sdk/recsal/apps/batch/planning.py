"""Assigning a mask and a collision-free output path to each photo of a batch."""

from dataclasses import dataclass, replace
from pathlib import Path

from recsal.apps.batch.discovery import discover_photos, is_derived_output, normalize_path
from recsal.apps.batch.report import Record, read_completed_records
from recsal.apps.batch.request import BatchRequest
from recsal.apps.jobs import Job
from recsal.apps.options import PredictOptions
from recsal.errors import PhotoError
from recsal.photo.encoding import FORMATS
from recsal.photo.listing import PhotoIndex, normalize_name

type FileId = tuple[int, int]  # device and inode


@dataclass(frozen=True)
class PlannedJob:
    """A job of a batch. If `rejection` is set, the job fails with that message without running."""

    job: Job
    relative_output: str
    previous_record: Record | None
    rejection: str | None = None


def plan_jobs(request: BatchRequest) -> list[PlannedJob]:
    """Return one job for each input photo, in order of path."""
    root, photos = discover_photos(request.inputs, (request.output, *request.mask_paths))
    output_directory = normalize_path(request.output)
    is_prediction = isinstance(request.task, PredictOptions)
    is_in_place = output_directory.exists() and output_directory.samefile(root)
    if is_in_place and (is_prediction or not request.output_options.overwrite):
        alternative = "" if is_prediction else ", or pass --overwrite to edit in place"
        raise PhotoError(
            f"the output directory is the input directory: choose another{alternative}"
        )

    records = read_completed_records(output_directory)
    photos = _exclude_own_outputs(photos, records)
    names = [photo.relative_to(root).as_posix() for photo in photos]
    output_names = assign_output_names(names, is_prediction, is_in_place)
    mask = normalize_path(request.mask) if isinstance(request.mask, Path) else request.mask
    mask_index = PhotoIndex(mask) if isinstance(mask, Path) and mask.is_dir() else None

    planned_jobs = []
    for photo, name in zip(photos, names, strict=True):
        output, rejection = output_directory / output_names[name], None
        try:
            job = Job(photo, mask_index.find_by_relative_path(name) if mask_index else mask, output)
        except ValueError as error:
            job, rejection = Job(photo, None, output), f"no single mask: {error}"
        planned_jobs.append(PlannedJob(job, output_names[name], records.get(output), rejection))
    return _reject_conflicts(planned_jobs, request)


def _exclude_own_outputs(photos: list[Path], records: dict[Path, Record]) -> list[Path]:
    """Drop what an earlier run derived from another of `photos`, such as a.gif.jpg from a.gif."""
    sources = set(map(str, photos))
    return [
        photo
        for photo in photos
        if not (
            (record := records.get(photo))
            and record.output_digest
            and record.photo in sources
            and is_derived_output(photo, record)
        )
    ]


def assign_output_names(names: list[str], is_prediction: bool, is_in_place: bool) -> dict[str, str]:
    """Map input names to output names that differ even on a case-insensitive file system."""
    # The suffix is appended: replacing the extension would map a.jpg and a.png to one name.
    suffixes = {name: _get_output_suffix(name, is_prediction) for name in names}
    output_names = {name: name for name in names if is_in_place and not suffixes[name]}
    used_names = set(map(normalize_name, output_names))
    for name, suffix in suffixes.items():
        if name not in output_names:
            while normalize_name(name + suffix) in used_names:
                suffix = "_" + (suffix or Path(name).suffix)
            output_names[name] = name + suffix
            used_names.add(normalize_name(name + suffix))
    return output_names


def _get_output_suffix(name: str, is_prediction: bool) -> str:
    if is_prediction:
        return ".png"
    return "" if Path(name).suffix[1:].lower() in FORMATS else ".jpg"


def _reject_conflicts(planned_jobs: list[PlannedJob], request: BatchRequest) -> list[PlannedJob]:
    """Reject each job whose output is an input of the batch, or a link to another job's output."""
    jobs = [planned.job for planned in planned_jobs]
    masks = {job.mask for job in jobs if isinstance(job.mask, Path)} | set(request.mask_paths)
    mask_ids = set(map(_get_file_id, masks))
    photo_ids = [_get_file_id(job.photo) for job in jobs]
    input_ids = (mask_ids | set(photo_ids)) - {None}
    allows_in_place = not isinstance(request.task, PredictOptions)
    photo_by_output: dict[Path, Path] = {}
    checked_jobs = []
    for planned, photo_id in zip(planned_jobs, photo_ids, strict=True):
        job, output_id = planned.job, _get_file_id(planned.job.output)
        is_in_place = allows_in_place and output_id == photo_id and output_id not in mask_ids
        rejection = planned.rejection
        if output_id in input_ids and not is_in_place:
            rejection = f"the output {str(job.output)!r} is an input of this batch"
        elif output_id and not rejection:
            first_photo = photo_by_output.setdefault(job.output.resolve(), job.photo)
            if first_photo != job.photo:
                rejection = f"{str(job.output)!r} is also the output of {str(first_photo)!r}"
        checked_jobs.append(replace(planned, rejection=rejection))
    return checked_jobs


def _get_file_id(path: Path) -> FileId | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
