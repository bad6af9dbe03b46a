"""Uploaded recipes: validation, replay, and their effect on the photo's saliency."""

import io
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from fastapi import UploadFile

from recsal.apps.server.errors import InvalidFieldError
from recsal.apps.server.service import JobContext
from recsal.editing.recipe import Recipe
from recsal.errors import ModelError, TooLargeError
from recsal.image.geometry import limit_shape
from recsal.image.resize import resize
from recsal.photo import Photo
from recsal.photo.tensors import to_numpy
from recsal.regions.region import Region
from recsal.saliency.result import Saliency

MAX_ENTRY_COUNT = 1000  # regions in all recipes of one request
# Of one request's recipes: a fixed allowance for parameters, and masks of the largest photo.
MAX_UNPACKED_PARAMETER_BYTES = 256_000_000
MAX_UNPACKED_BYTES_PER_PIXEL = 4
MEASUREMENT_SIDE_PX = 512


class WeightedRecipe(NamedTuple):
    recipe: Recipe
    strength: float


def read_recipes(
    uploads: list[UploadFile], strengths: list[float], context: JobContext
) -> list[WeightedRecipe]:
    """Parse `uploads`. Empty `strengths` means full strength.

    Raises:
        InvalidFieldError: The counts differ, or a recipe is damaged or refers to a path.
        TooLargeError: The recipes exceed a limit.
    """
    if strengths and len(strengths) != len(uploads):
        raise InvalidFieldError(
            f"expected one strength for each of {len(uploads)} recipes, got {len(strengths)}"
        )
    files = [upload.file.read() for upload in uploads]
    max_bytes = MAX_UNPACKED_PARAMETER_BYTES + MAX_UNPACKED_BYTES_PER_PIXEL * context.max_pixels
    if (byte_count := sum(map(_count_unpacked_bytes, files))) > max_bytes:
        raise TooLargeError(
            f"the recipes unpack to {byte_count:,} bytes, expected at most {max_bytes:,}"
        )
    recipes = [replace(_parse_recipe(data), threads=context.model.threads) for data in files]
    if (entry_count := sum(len(recipe.entries) for recipe in recipes)) > MAX_ENTRY_COUNT:
        raise TooLargeError(
            f"the recipes have {entry_count:,} regions, expected at most {MAX_ENTRY_COUNT:,}"
        )
    return list(map(WeightedRecipe, recipes, strengths or [1.0] * len(recipes)))


def apply_recipes(original: Photo, recipes: list[WeightedRecipe], context: JobContext) -> Photo:
    """Return `original` after each recipe in turn."""
    photo = original
    for weighted_recipe in recipes:
        photo = apply_next_recipe(original, photo, weighted_recipe, context)
    return photo


def apply_next_recipe(
    original: Photo, photo: Photo, weighted_recipe: WeightedRecipe, context: JobContext
) -> Photo:
    """Replay one recipe on `photo`, which is `original` after the earlier recipes.

    Raises:
        PhotoError: The recipe was not made from `original`.
    """
    context.check_cancelled()
    recipe, strength = weighted_recipe
    recipe.apply(original)  # renders nothing: it compares the fingerprint
    return recipe.replay(photo, strength=strength).to_photo()


def compute_saliency_fraction(saliency: Saliency, regions: Iterable[Region]) -> float:
    """Return `Saliency.share` of the union of `regions`, without a mask of the photo's size."""
    shape = limit_shape(saliency.shape, MEASUREMENT_SIDE_PX)
    density, union = resize(to_numpy(saliency.density), shape), np.zeros(shape, np.float32)
    for region in regions:
        roi = region.coverage.roi.rescale_to(shape)
        window = union[roi.box.slices]
        if window.size:
            np.maximum(window, region.coverage.resample_alpha(roi), out=window)
    return float((density * union).sum() / density.sum())


def _count_unpacked_bytes(data: bytes) -> int:
    try:
        return sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
    except Exception:  # `Recipe.from_bytes` reports it; zipfile has no narrower base class
        return 0


def _parse_recipe(data: bytes) -> Recipe:
    try:
        recipe = Recipe.from_bytes(data)
    except ModelError as error:
        raise InvalidFieldError(str(error)) from error
    for entry in recipe.entries:
        if entry.edit and entry.edit.operator.requires_files:
            raise InvalidFieldError(
                f"the recipe's operator {entry.edit.operator.name} reads a directory, "
                "and a request cannot name a path on the server"
            )
    return recipe
