"""`Photo`: upright pixels, their color space, and the file that they came from."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Protocol, Self, runtime_checkable

import numpy as np

from recsal.array_types import Pixels, RgbImage
from recsal.errors import PhotoError
from recsal.image.color import ColorSpace, get_white_level, quantize
from recsal.image.geometry import Box, Shape, get_image_box, limit_shape, translate_box
from recsal.image.resize import resize
from recsal.image.roi import Roi, RoiArray
from recsal.photo.decoding import EncodedImage, FileSource, check_max_pixels
from recsal.photo.sources import open_image
from recsal.photo.tensors import TensorSpec, is_tensor

if TYPE_CHECKING:
    from PIL import Image

type PhotoSource = FileSource | Pixels | Image.Image | Photo | SupportsPhoto
type GainMapEdit = Callable[[Pixels], Pixels]
"""Edits an upright uint8 or uint16 gain map: (H, W) or (H, W, 3), with the photo's aspect ratio."""

MAX_PIXELS = 250_000_000
FLOAT_RANGE_TOLERANCE = 0.05  # cubic resizing and sharpening overshoot [0, 1] slightly
MIN_HALVING_RATIO = 4  # `resize` halves a side that is more than this multiple of its target


@runtime_checkable
class SupportsPhoto(Protocol):
    """An object that calls accept as a photo, such as an `Edit`."""

    def to_photo(self) -> "Photo": ...


class Photo:
    """Upright pixels in their own color space. A file is decoded when they are first needed.

    Attributes:
        file: The source file, which holds the metadata, or None for an array.
        tensor_spec: The layout of the source tensor, or None for any other source.
        gain_map_edits: Applied in order to the source file's HDR gain map when saving.
        file_crop: The part of the upright `file` that the pixels cover, or None for all of it.
    """

    def __init__(
        self, source: EncodedImage | Pixels, tensor_spec: TensorSpec | None = None
    ) -> None:
        self._source, self.tensor_spec = source, tensor_spec
        self._pixels: Pixels | None = None
        self.file = source if isinstance(source, EncodedImage) else None
        if isinstance(source, EncodedImage):
            header = source.header
            self.name, band_count = source.name, header.band_count
            profile, cicp, is_cmyk = header.profile, header.cicp, header.is_cmyk
        else:
            self.name, band_count = "photo", np.atleast_3d(source).shape[2]
            profile, cicp, is_cmyk = None, None, False
        self.shape: Shape = source.shape[0], source.shape[1]
        self.space = ColorSpace(4 if is_cmyk else 1 if band_count < 3 else 3, profile, cicp)
        self.has_alpha = band_count > self.space.channels
        self.gain_map_edits: tuple[GainMapEdit, ...] = ()
        self.file_crop: Roi | None = None
        self._owns_pixels = self.file is not None

    @property
    def is_decoded(self) -> bool:
        """Whether `pixels` exists already. If so, it may differ from the pixels of `file`."""
        return self._pixels is not None

    @property
    def pixels(self) -> Pixels:
        """(H, W) or (H, W, bands). This may be the caller's array: never write to it."""
        if self._pixels is None:
            source = self._source
            pixels = source.decode() if isinstance(source, EncodedImage) else source
            self._pixels = _validate_pixels(pixels, self.name)
        return self._pixels

    def with_pixels(self, pixels: Pixels, gain_map_edit: GainMapEdit) -> Self:
        """Return a photo that owns `pixels`, with this one's color space and metadata."""
        edited = copy(self)
        edited.adopt_pixels(pixels)
        edited.gain_map_edits = (*self.gain_map_edits, gain_map_edit)
        return edited

    def crop(self, box: Box) -> Self:
        """Return the part inside `box`, with this photo's color space and metadata."""
        cropped = self.with_pixels(
            self.pixels[box.slices].copy(), partial(_crop_gain_map, Roi(box, self.shape))
        )
        outer = self.file_crop or Roi(get_image_box(self.shape), self.shape)
        cropped.file_crop = Roi(translate_box(box, outer.box.x0, outer.box.y0), outer.shape)
        cropped.shape = box.shape
        return cropped

    def adopt_pixels(self, pixels: Pixels) -> None:
        """Replace the pixels with an array that no other code writes to."""
        self._source = self._pixels = pixels
        self._owns_pixels = True

    def copy_if_borrowed(self) -> Self:
        """Decode and validate the pixels, copy them if they are the caller's, and return self."""
        pixels = self.pixels
        if not self._owns_pixels:
            self.adopt_pixels(np.array(pixels, order="C"))
        return self

    def create_downscaled_copy(self, min_shape: Shape, max_side_px: int) -> "Photo":
        """As `copy_if_borrowed`, but halve a borrowed array toward `max_side_px`.

        The halvings are those that `resize` to `min_shape` starts with, so previews are unchanged.
        """
        if self._owns_pixels:
            return self
        height, width = self.shape
        while (
            max(height, width) > max_side_px
            and height > MIN_HALVING_RATIO * min_shape[0]
            and width > MIN_HALVING_RATIO * min_shape[1]
        ):
            height, width = height // 2, width // 2
        if (height, width) == self.shape:
            return self.copy_if_borrowed()
        return Photo(resize(to_resizable_dtype(self.pixels), (height, width)), self.tensor_spec)

    def create_preview(self, shape: Shape) -> RgbImage:
        """Return the photo at `shape`, as a viewer displays it on a white background."""
        if self.file and not self.is_decoded:
            pixels = _validate_pixels(self.file.decode(shape), self.name)
        else:
            pixels = self.pixels
        return self.render_srgb_preview(pixels, shape)

    def render_srgb_preview(self, pixels: Pixels, shape: Shape) -> RgbImage:
        """As `create_preview`, for other `pixels` in this photo's color space."""
        resized = np.atleast_3d(resize(to_resizable_dtype(pixels), shape))
        if resized.dtype == np.uint8 and resized.shape[2] == 3 and not self.space.needs_conversion:
            return resized
        srgb = self.space.to_srgb(resized)
        if self.has_alpha:
            alpha = resized[..., self.space.channels, None]
            srgb = 1 + alpha / np.float32(get_white_level(resized.dtype)) * (srgb - 1)
        return quantize(srgb, np.dtype(np.uint8))


def to_resizable_dtype(pixels: Pixels) -> Pixels:
    """Convert float16, which OpenCV does not resize, to float32."""
    return pixels.astype(np.float32) if pixels.dtype == np.float16 else pixels


def read_photo(source: PhotoSource, max_pixels: int = MAX_PIXELS) -> Photo:
    """Open a photo. A file's header is read now, and its pixels when they are first needed.

    Args:
        source: A path, bytes, a binary file, a PIL image, an array, a tensor or an `Edit`.
        max_pixels: The largest accepted height times width.

    Returns:
        The upright photo.

    Raises:
        PhotoError: `source` cannot be read, or is not a supported image.
        TooLargeError: It has more than `max_pixels` pixels.
    """
    check_max_pixels(max_pixels)
    if isinstance(source, Photo):
        return source
    if isinstance(source, SupportsPhoto):
        return source.to_photo()
    tensor_spec = TensorSpec.from_tensor(source) if is_tensor(source) else None
    return Photo(open_image(source, max_pixels, PhotoError), tensor_spec)


def check_range(minimum: float, maximum: float, name: str) -> None:
    """Raise PhotoError unless float pixels with these extremes are nominally in [0, 1]."""
    if not np.isfinite([minimum, maximum]).all():
        raise PhotoError(f"{name} holds NaN or infinity")
    if minimum < -FLOAT_RANGE_TOLERANCE or maximum > 1 + FLOAT_RANGE_TOLERANCE:
        raise PhotoError(
            f"{name} has floats from {minimum:.4g} to {maximum:.4g}, an ambiguous range: "
            "scale them to 0..1"
        )


def _crop_gain_map(crop: Roi, gain_map: Pixels) -> Pixels:
    """Resample at the photo's resolution, because the crop may start inside a gain map's pixel."""
    shape = limit_shape(crop.box.shape, max(crop.box.shape) * len(gain_map) / crop.shape[0])
    return resize(RoiArray.from_image(gain_map).resample(crop), shape)


def _validate_pixels(pixels: Pixels, name: str) -> Pixels:
    if pixels.dtype.kind == "f":
        check_range(float(pixels.min()), float(pixels.max()), name)
    elif pixels.dtype not in (np.uint8, np.uint16):
        raise PhotoError(f"{name} has {pixels.dtype} pixels: use uint8, uint16 or floats in 0..1")
    return pixels
