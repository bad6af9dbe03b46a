"""`Recipe`: an edit's masks and parameters, which replay it without the predictor."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from recsal.backends.config import get_usable_thread_count
from recsal.backends.device import HOST, CpuDevice
from recsal.editing.fingerprint import Fingerprint, matches_fingerprint
from recsal.editing.recipe_format import (
    RecipeContents,
    RecipeEntry,
    deserialize_recipe,
    serialize_recipe,
)
from recsal.editing.rendering import render_edits
from recsal.editing.result import Edit
from recsal.editing.validation import validate_strength
from recsal.errors import ModelError, PhotoError, RecsalError
from recsal.image.geometry import Shape, has_same_aspect_ratio, limit_shape
from recsal.image.roi import ImageSampler, RoiArray, subtract_mask
from recsal.photo import MAX_PIXELS, MaskSource, PhotoSource, read_photo
from recsal.photo.masks import read_protected_mask
from recsal.utils.atomic_write import atomic_write, translate_write_errors

VALIDATION_SIDE_PX = 96


@dataclass(frozen=True, eq=False)
class Recipe:
    """Replays an edit on its photo at any size and strength."""

    shape: Shape
    entries: tuple[RecipeEntry, ...] = field(repr=False)
    fingerprint: Fingerprint | None = field(repr=False)
    threads: int = field(repr=False)
    device: CpuDevice = field(default=HOST, repr=False)

    def apply(
        self,
        photo: PhotoSource,
        *,
        strength: float = 1.0,
        keep: MaskSource | None = None,
        max_pixels: int = MAX_PIXELS,
    ) -> Edit:
        """Replay the edit.

        Args:
            photo: The photo that the recipe was made from, at any size.
            strength: From 0, which returns the input, to 1.
            keep: A mask of pixels that must not change.
            max_pixels: The largest photo or mask to accept.

        Returns:
            The edit, which is rendered on first use.

        Raises:
            PhotoError: `photo` is unreadable, or is not the recipe's photo.
            MaskError: `keep` is unreadable, or has another aspect ratio.
            TooLargeError: An input exceeds `max_pixels`.
            TypeError, ValueError: An option is invalid.
        """
        edit = self.replay(photo, strength=strength, keep=keep, max_pixels=max_pixels)
        if self.fingerprint is not None and not matches_fingerprint(edit.source, self.fingerprint):
            raise PhotoError(
                f"{edit.source.name} is not the photo that the recipe was made from, "
                "or it has been rotated, mirrored or cropped"
            )
        return edit

    def replay(
        self,
        photo: PhotoSource,
        *,
        strength: float = 1.0,
        keep: MaskSource | None = None,
        max_pixels: int = MAX_PIXELS,
    ) -> Edit:
        """Like `apply`, but without checking the photo's content, as for the frames of a video."""
        validate_strength(strength)
        source = read_photo(photo, max_pixels).copy_if_borrowed()
        if not has_same_aspect_ratio(source.shape, self.shape):
            raise PhotoError(
                f"{source.name} is {source.shape[1]}x{source.shape[0]}, another aspect ratio than "
                f"the recipe's {self.shape[1]}x{self.shape[0]}"
            )
        protected_mask = read_protected_mask(keep, source.shape, max_pixels)
        entries = []
        for region, edit, stage in self.entries:
            roi = region.coverage.roi.rescale_to(source.shape)
            mask = subtract_mask(
                RoiArray(region.coverage.resample(roi, cv2.BORDER_CONSTANT), roi), protected_mask
            )
            entries.append(
                RecipeEntry(
                    replace(region, coverage=mask), edit and replace(edit, mask=mask), stage
                )
            )
        history = photo.to_exact_recipe() if isinstance(photo, Edit) else None
        recipe = history.append_entries(self.entries) if history else self
        return Edit(recipe, strength, source, tuple(entries), history or replace(self, entries=()))

    def append_entries(self, entries: tuple[RecipeEntry, ...]) -> Self:
        """Return a recipe that applies `entries` to this one's result."""
        first_stage = max((entry.stage + 1 for entry in self.entries), default=0)
        appended = (
            RecipeEntry(region, edit, first_stage + stage) for region, edit, stage in entries
        )
        return replace(self, entries=(*self.entries, *appended))

    def to_bytes(self) -> bytes:
        """Serialize the recipe.

        Returns:
            The contents of a recipe file, which `from_bytes` parses.
        """
        return serialize_recipe(RecipeContents(self.shape, self.entries, self.fingerprint))

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the recipe atomically.

        Args:
            path: The file to write.
            overwrite: Whether to replace an existing file.

        Raises:
            ModelError: `path` cannot be written, or it exists and `overwrite` is false.
            TypeError: An argument has the wrong type.
        """
        _validate_path(path)
        if not isinstance(overwrite, bool | np.bool_):
            raise TypeError(f"overwrite must be True or False, got {overwrite!r}")
        with (
            translate_write_errors(path, ModelError),
            atomic_write(Path(path), overwrite=overwrite) as file,
        ):
            file.write(self.to_bytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Parse the contents of a recipe file.

        Args:
            data: The result of `to_bytes`.

        Returns:
            The recipe, migrated if an earlier release wrote it.

        Raises:
            ModelError: `data` is damaged, or comes from a later release.
            TypeError: `data` is not bytes.
        """
        if not isinstance(data, bytes | bytearray | memoryview):
            raise TypeError(f"data must be bytes, got {type(data).__name__}")
        try:
            contents = deserialize_recipe(data)
            # Arrays with inconsistent shapes fail only when they are rendered.
            edits = [
                x.edit for x in contents.entries if x.edit and not x.edit.operator.requires_files
            ]
            shape = limit_shape(contents.shape, VALIDATION_SIDE_PX)
            render_edits(edits, ImageSampler(np.zeros((*shape, 3), np.uint8)))
        except RecsalError:
            raise
        except Exception as error:  # the readers share no narrower base class
            reason = " ".join(str(error).split()) or type(error).__name__
            raise ModelError(f"the recipe is damaged, or is not a recipe: {reason}") from error
        return cls(*contents, get_usable_thread_count())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a recipe file.

        Args:
            path: A file that `save` wrote.

        Returns:
            The recipe, migrated if an earlier release wrote it.

        Raises:
            ModelError: `path` is unreadable or damaged, or comes from a later release.
            TypeError: `path` is not a path.
        """
        _validate_path(path)
        try:
            return cls.from_bytes(Path(path).read_bytes())
        except OSError as error:
            raise ModelError(f"cannot read {os.fspath(path)!r}: {error.strerror}") from error


def _validate_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or os.PathLike, got {type(path).__name__}")
