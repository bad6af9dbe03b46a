"""Running `predict`, `crop`, `reduce` or `emphasize` on one file."""

import io
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import recsal
from recsal.apps.options import (
    CropOptions,
    EditOptions,
    MaskArgument,
    OutputOptions,
    PredictOptions,
    TaskOptions,
)
from recsal.array_types import Pixels
from recsal.image.color import quantize
from recsal.photo import MaskSource, PhotoSource, read_photo
from recsal.photo.encoding import encode_photo, resolve_format
from recsal.photo.metadata.record import FRAMES_LOSS
from recsal.utils.atomic_write import atomic_write, translate_write_errors

SHARE_DECIMALS = 5
CONFIDENCE_DECIMALS = 3

type SerializedRegion = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """One input file and its output path. A `mask` of None selects automatic detection."""

    photo: Path
    mask: MaskArgument | None
    output: Path

    @property
    def is_in_place(self) -> bool:
        return self.output.exists() and self.output.samefile(self.photo)


@dataclass(frozen=True)
class JobResult:
    """The content of an output file, the edited regions, and the source data that it lacks."""

    data: bytes | None  # None if the job is in place and changed nothing
    regions: list[SerializedRegion] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    crop: recsal.Box | None = None


def run_job(
    job: Job,
    task: TaskOptions,
    output_options: OutputOptions,
    model: recsal.Model,
    cancel: threading.Event | None = None,
) -> JobResult:
    """Compute the content of `job.output`, without writing it."""
    if isinstance(task, PredictOptions):
        return JobResult(_encode_prediction(job, task, model))
    output_format = resolve_format(job.output.suffix)
    photo = read_photo(job.photo, task.max_pixels)
    if isinstance(task, CropOptions):
        crop = recsal.suggest_crop(photo, aspect_ratio=task.aspect_ratio, model=model)
        edited, regions = photo.crop(crop), []
    else:
        edit = run_edit(photo, job.mask, task.keep, task, model, cancel)
        edited, crop = edit.to_photo(), None
        regions = [serialize_region(region) for region in edit.regions]
    # Removing the metadata is a change, even if every pixel stays the same.
    if job.is_in_place and output_options.metadata and np.array_equal(edited.pixels, photo.pixels):
        return JobResult(None, regions, crop=crop)
    data, losses = encode_photo(
        edited, output_format, output_options.quality, output_options.metadata
    )
    if job.is_in_place and FRAMES_LOSS in losses:
        raise recsal.PhotoError(
            f"editing {str(job.photo)!r} in place would delete {FRAMES_LOSS}: choose another output"
        )
    return JobResult(data, regions, losses, crop)


def run_edit(
    photo: PhotoSource,
    mask: MaskSource | None,
    keep: MaskSource | None,
    options: EditOptions,
    model: recsal.Model,
    cancel: threading.Event | None = None,
    progress: Callable[[float], None] | None = None,
) -> recsal.Edit:
    """Edit `photo`. `keep` replaces `options.keep`, which a video transforms for each keyframe."""
    optional_arguments = {"target": options.target, "margin": options.margin}
    arguments: dict[str, Any] = {
        "mask": mask,
        "keep": keep,
        "operator": options.operator,
        "strength": options.strength,
        "max_pixels": options.max_pixels,
        "model": model,
        "cancel": cancel,
        "progress": progress,
    } | {name: value for name, value in optional_arguments.items() if value is not None}
    if options.increases_saliency:
        return recsal.draw_attention(photo, **arguments)
    return recsal.reduce_distraction(photo, **arguments)


def serialize_region(region: recsal.Region) -> SerializedRegion:
    return {
        "box": list(region.box),
        "operator": region.operator,
        "before": round(region.before, SHARE_DECIMALS),
        "after": round(region.after, SHARE_DECIMALS),
        "confidence": region.confidence and round(region.confidence, CONFIDENCE_DECIMALS),
    }


def format_region(region: SerializedRegion) -> str:
    """Describe the effect of an edit on one region."""
    if not region["operator"]:
        return "unchanged, because no edit helped"
    template = "{operator}, {before:.1%} -> {after:.1%} of attention, confidence {confidence:.2f}"
    return template.format(**region)


def encode_image(pixels: Pixels, suffix: str) -> bytes:
    """Encode an array without metadata, in the format of the file extension `suffix`."""
    return encode_photo(read_photo(pixels, pixels.size), suffix, None, False).data


def write_output(path: Path, data: bytes, overwrite: bool) -> None:
    """Write `data` atomically. Raises `PhotoError` on failure."""
    with (
        translate_write_errors(path, recsal.PhotoError),
        atomic_write(path, overwrite=overwrite) as file,
    ):
        file.write(data)


def _encode_prediction(job: Job, options: PredictOptions, model: recsal.Model) -> bytes:
    suffix = job.output.suffix
    is_array_output = suffix.lower() == ".npy" and not options.overlay
    if not is_array_output:
        resolve_format(suffix)
    saliency = recsal.predict(job.photo, model=model, max_pixels=options.max_pixels)
    if is_array_output:
        np.save(buffer := io.BytesIO(), np.asarray(saliency))
        return buffer.getvalue()
    if options.overlay:
        return encode_image(np.asarray(saliency.overlay()), suffix)
    return encode_image(quantize(np.asarray(saliency), np.dtype(np.uint8)), suffix)
