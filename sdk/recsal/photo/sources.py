"""Validation of the paths, bytes, files, PIL images, arrays and tensors that callers pass."""

import io
import os
import sys
from typing import Any

import numpy as np

from recsal.array_types import Pixels
from recsal.errors import RecsalError
from recsal.photo.decoding import EncodedImage, check_max_pixels, check_size, get_parameter_name
from recsal.photo.tensors import is_tensor, to_channels_last, to_numpy

MAX_BAND_COUNT = 4


def open_image(
    source: Any, max_pixels: int, error_type: type[RecsalError]
) -> EncodedImage | Pixels:
    """Return a photo or a mask, undecoded, after checking its size and its number of channels."""
    check_max_pixels(max_pixels)
    name = get_parameter_name(error_type)
    if isinstance(source, EncodedImage):
        return source
    if is_tensor(source):
        source = to_numpy(to_channels_last(source))
    # Pillow is slow to import, and a PIL image exists only after the caller has imported it.
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(source, pillow.Image):
        from recsal.photo.decoders.pillow import serialize_pillow_image

        check_size((source.height, source.width), max_pixels, name)
        try:
            source = serialize_pillow_image(source)
        except (OSError, ValueError) as error:
            raise error_type(f"cannot read the PIL image: {error}") from error
    if isinstance(source, io.TextIOBase):
        raise error_type(f"the {name} file is open as text: open it with 'rb'")
    is_path_or_bytes = isinstance(source, str | os.PathLike | bytes | bytearray | memoryview)
    if is_path_or_bytes or hasattr(source, "read"):
        return EncodedImage(source, max_pixels, error_type)
    if not hasattr(source, "__array__"):
        raise error_type(
            f"{name} must be a path, bytes, an open file, a PIL image or an array, "
            f"not {type(source).__name__}"
        )
    array = np.asarray(source)
    if not array.size or array.ndim not in (2, 3) or np.atleast_3d(array).shape[2] > MAX_BAND_COUNT:
        raise error_type(
            f"a {name} array must have the shape (H, W) or (H, W, 1 to 4 channels), "
            f"got {array.shape}"
        )
    check_size((array.shape[0], array.shape[1]), max_pixels, name)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
