"""`Edit`: the result of an editing call."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import groupby
from typing import IO, TYPE_CHECKING

from recsal.array_types import BoolMask, Pixels
from recsal.editing.recipe_format import RecipeEntry
from recsal.editing.rendering import RegionEdit, create_photo_sampler, render_edits, render_gain_map
from recsal.image.geometry import limit_shape
from recsal.image.roi import ImageSampler
from recsal.photo import Photo
from recsal.photo.encoding import encode_photo, save_photo, warn_about_losses
from recsal.regions.region import Region, rasterize_masks

if TYPE_CHECKING:
    from recsal.editing.recipe import Recipe

NOTEBOOK_SIDE_PX = 1600


@dataclass(frozen=True, eq=False, repr=False)
class Edit:
    """An edited photo, which every call also accepts as a photo. It is rendered on first use.

    Attributes:
        recipe: Replays this edit at full strength, after any earlier edits, on the original photo.
        strength: The blend between the input, 0, and the full edit, 1.
    """

    recipe: "Recipe"
    strength: float
    source: Photo
    _entries: tuple[RecipeEntry, ...]  # at the resolution of `source`
    _history: "Recipe"  # the earlier edits that gave `source`

    def __repr__(self) -> str:
        return f"Edit(regions={self.regions!r}, strength={self.strength!r})"

    @property
    def regions(self) -> tuple[Region, ...]:
        """The mask's regions, including those that were left unchanged."""
        return tuple(entry.region for entry in self._entries)

    @cached_property
    def image(self) -> Pixels:
        """The result in the upright input's shape, dtype and color space, or as its tensor."""
        tensor_spec = self.source.tensor_spec
        return tensor_spec.to_tensor(self._pixels) if tensor_spec else self._pixels

    @cached_property
    def mask(self) -> BoolMask:
        """bool (H, W), margin included. Outside it, `image` is the input bit for bit."""
        return rasterize_masks(
            (edit.mask for stage in self._stages for edit in stage), self.source.shape
        )

    def encode(self, format: str, *, quality: int | None = None, metadata: bool = True) -> bytes:
        """Return the contents of an image file.

        Args:
            format: "jpeg", "png", "tiff", "webp", "avif" or "heic".
            quality: From 1 to 100. By default a JPEG is no coarser than its source.
            metadata: Whether to keep EXIF, XMP and IPTC. The color profile is always kept.

        Returns:
            The encoded bytes.

        Raises:
            PhotoError: `format` is unknown, or cannot hold the image.
        """
        data, losses = encode_photo(self.to_photo(), format, quality, metadata)
        warn_about_losses(losses)
        return data

    def save(
        self,
        target: str | os.PathLike[str] | IO[bytes],
        *,
        format: str | None = None,
        quality: int | None = None,
        metadata: bool = True,
        overwrite: bool = False,
    ) -> None:
        """Write an image file. A path is written atomically.

        Args:
            target: A path or an open binary file.
            format: As in `encode`. By default the file name's extension gives it.
            quality: As in `encode`.
            metadata: As in `encode`.
            overwrite: Whether to replace an existing file.

        Raises:
            PhotoError: The file cannot be encoded or written, or it exists.
        """
        warn_about_losses(save_photo(self.to_photo(), target, format, quality, metadata, overwrite))

    def to_photo(self) -> Photo:
        """Return the result with the input's color space and metadata."""
        return self.source.with_pixels(
            self._pixels, partial(_render_gain_map_stages, self._stages, self.strength)
        )

    def to_exact_recipe(self) -> "Recipe":
        """Return the recipe from the original to `image`, `strength` and `keep` included."""
        entries = tuple(
            RecipeEntry(
                region,
                edit and replace(edit, blend_weight=edit.blend_weight * self.strength),
                stage,
            )
            for region, edit, stage in self._entries
        )
        return self._history.append_entries(entries)

    @property
    def _stages(self) -> list[list[RegionEdit]]:
        groups = groupby(self._entries, lambda entry: entry.stage)
        return [[entry.edit for entry in entries if entry.edit] for _, entries in groups]

    @cached_property
    def _pixels(self) -> Pixels:
        sampler = create_photo_sampler(self.source, self.recipe.threads)
        for edits in self._stages or [[]]:
            sampler = ImageSampler(
                render_edits(edits, sampler, self.strength, self.recipe.device),
                sampler.space,
                sampler.threads,
            )
        original = self.source.pixels
        return sampler.image.values.reshape(original.shape).astype(original.dtype, copy=False)

    def _repr_png_(self) -> bytes:
        preview = self.to_photo().create_preview(limit_shape(self.source.shape, NOTEBOOK_SIDE_PX))
        return encode_photo(Photo(preview), "png", None, metadata=False).data


def _render_gain_map_stages(
    stages: list[list[RegionEdit]], strength: float, gain_map: Pixels
) -> Pixels:
    for edits in stages:
        gain_map = render_gain_map(edits, strength, gain_map)
    return gain_map
