"""`recsal find`."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import recsal
from recsal.apps.batch.discovery import discover_photos
from recsal.apps.batch.planning import assign_output_names
from recsal.apps.batch.request import is_glob_pattern
from recsal.apps.cli.photo_commands import (
    print_region,
    reject_input_as_output,
    validate_output_path,
)
from recsal.apps.jobs import SerializedRegion, encode_image, serialize_region, write_output
from recsal.apps.options import MaskArgument, ModelOptions, load_model_from_options
from recsal.photo import read_photo
from recsal.regions.region import rasterize_masks
from recsal.utils.atomic_write import translate_write_errors
from recsal.utils.parallel_map import capture_error, map_with_prefetch


@dataclass(frozen=True)
class FindOptions:
    keep: MaskArgument | None
    max_count: int | None
    max_pixels: int
    overwrite: bool
    as_json: bool

    @property
    def mask_paths(self) -> list[Path]:
        return [self.keep] if isinstance(self.keep, Path) else []


def list_distractions(
    inputs: Sequence[Path], output: Path | None, options: FindOptions, model_options: ModelOptions
) -> None:
    """Print each photo's distractions, and write their union as a mask to `output`.

    Raises:
        RecsalError: A photo failed. In a batch, the other photos are processed first.
    """
    model, path = load_model_from_options(model_options), inputs[0]
    if len(inputs) > 1 or path.is_dir() or is_glob_pattern(path) or (output and output.is_dir()):
        return _list_batch(inputs, output, options, model)
    rows = _find_in_photo(path, output, options, model)
    if options.as_json:
        print(json.dumps(rows))
    else:
        _print_rows(rows)


def _list_batch(
    inputs: Sequence[Path], output: Path | None, options: FindOptions, model: recsal.Model
) -> None:
    root, photos = discover_photos(inputs, filter(None, (output, *options.mask_paths)))
    mask_paths = _plan_mask_paths(root, photos, output) if output else {}
    worker_model = model.create_worker_model()

    def find_in_photo(photo: Path) -> list[SerializedRegion]:
        if mask_path := mask_paths.get(photo):
            with translate_write_errors(mask_path, recsal.PhotoError):
                mask_path.parent.mkdir(parents=True, exist_ok=True)
        return _find_in_photo(photo, mask_path, options, worker_model)

    results = map_with_prefetch(partial(capture_error, find_in_photo), photos, model.threads)
    failure_count = 0
    for photo, result in zip(photos, results, strict=True):
        if isinstance(result, recsal.RecsalError):
            failure_count += 1
            print(f"recsal: {str(photo)!r}: {result}", file=sys.stderr)
        elif options.as_json:
            print(json.dumps({"photo": str(photo), "regions": result}), flush=True)
        else:
            print(f"{str(photo)!r}:")
            _print_rows(result)
    if failure_count:
        raise recsal.RecsalError(f"{failure_count} of {len(photos)} photos failed")


def _plan_mask_paths(root: Path, photos: list[Path], output_directory: Path) -> dict[Path, Path]:
    """Return names that `recsal reduce --mask DIRECTORY` matches with the photos."""
    if output_directory.exists() and output_directory.samefile(root):
        raise recsal.PhotoError("the output directory is the input directory: choose another")
    names = {photo: photo.relative_to(root).as_posix() for photo in photos}
    output_names = assign_output_names(list(names.values()), is_prediction=True, is_in_place=False)
    mask_paths = {photo: output_directory / output_names[name] for photo, name in names.items()}
    resolved_photos = {photo.resolve() for photo in photos}
    for mask_path in mask_paths.values():
        if mask_path.resolve() in resolved_photos:
            raise recsal.PhotoError(f"the output {str(mask_path)!r} is an input: choose another")
    return mask_paths


def _find_in_photo(
    path: Path, mask_path: Path | None, options: FindOptions, model: recsal.Model
) -> list[SerializedRegion]:
    if mask_path:
        validate_output_path(mask_path, options.overwrite)
        reject_input_as_output(mask_path, [path, *options.mask_paths])
    photo = read_photo(path, options.max_pixels)
    regions = recsal.find_distractions(
        photo, keep=options.keep, model=model, max_pixels=options.max_pixels
    )[: options.max_count]
    if mask_path:
        mask = rasterize_masks((region.coverage for region in regions), photo.shape)
        data = encode_image(mask * np.uint8(255), mask_path.suffix)
        write_output(mask_path, data, options.overwrite)
    return [
        {
            "box": row["box"],
            "share": row["before"],
            "label": x.label,
            "confidence": row["confidence"],
        }
        for x, row in zip(regions, map(serialize_region, regions), strict=True)
    ]


def _print_rows(rows: list[SerializedRegion]) -> None:
    template = "{share:.1%} of attention, {label}, confidence {confidence:.2f}"
    for row in rows:
        print_region(row["box"], template.format(**row))
    if not rows:
        print("No distraction was found.")
