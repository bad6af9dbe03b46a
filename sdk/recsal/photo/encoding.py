"""Encoding and saving of a photo, in its source's color space and with its metadata."""

import io
import os
import warnings
from numbers import Real
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pyvips

from recsal.errors import LossWarning, PhotoError
from recsal.photo.conversion import convert_for_format
from recsal.photo.decoders.vips import get_error_reason
from recsal.photo.encoders import MAX_QUALITY, compress_image
from recsal.photo.loading import Photo
from recsal.utils.atomic_write import atomic_write, translate_write_errors
from recsal.utils.fork_safety import block_fork

# The output format for each name or file extension.
FORMATS = {
    "jpeg": "jpeg",
    "jpg": "jpeg",
    "jpe": "jpeg",
    "jfif": "jpeg",
    "png": "png",
    "tiff": "tiff",
    "tif": "tiff",
    "webp": "webp",
    "avif": "avif",
    "heic": "heic",
    "heif": "heic",
    "hif": "heic",
}


class EncodeResult(NamedTuple):
    """The bytes of a file, and a noun phrase for each part of the source that it lacks."""

    data: bytes
    losses: list[str]


def warn_about_losses(losses: list[str]) -> None:
    """Issue one `LossWarning`, attributed to the caller of the public method that calls this."""
    if losses:
        warnings.warn(f"the saved file lacks {' and '.join(losses)}", LossWarning, stacklevel=3)


def resolve_format(name: str) -> str:
    """Return the output format for a format name or a file extension."""
    if not isinstance(name, str):
        raise TypeError(f"format must be a string such as 'jpeg', got {name!r}")
    try:
        return FORMATS[name.lower().removeprefix(".")]
    except KeyError:
        raise PhotoError(
            f"cannot write the format {name!r}: use .jpg, .png, .tif, .webp, .avif or .heic"
        ) from None


@block_fork()
def encode_photo(photo: Photo, format: str, quality: int | None, metadata: bool) -> EncodeResult:
    """Encode a photo.

    Args:
        photo: The pixels, and the source file that the metadata comes from.
        format: A key of `FORMATS`.
        quality: From 1 to 100, for lossy formats. None matches a JPEG or lossless WebP source.
        metadata: Whether to keep more than the color space and the HDR gain map.

    Returns:
        The file's bytes and losses.

    Raises:
        PhotoError: The format is unknown, or cannot hold an image of this size.
        TypeError: An option has the wrong type.
        ValueError: `quality` is out of range.
    """
    from recsal.photo.assembly import assemble_file  # imports lxml

    format, quality = resolve_format(format), _validate_quality(quality)
    _check_flag("metadata", metadata)
    losses: list[str] = []
    try:
        image = convert_for_format(photo, format, losses)
        data = compress_image(image, format, quality, photo.file)
    except pyvips.Error as error:
        raise PhotoError(f"cannot encode as {format}: {get_error_reason(error)}") from error
    except (RuntimeError, ValueError) as error:  # libavif and libheif
        raise PhotoError(f"cannot encode as {format}: {' '.join(str(error).split())}") from error
    data = assemble_file(data, format, photo, metadata, losses)
    return EncodeResult(data, list(dict.fromkeys(losses)))


def save_photo(
    photo: Photo,
    target: str | os.PathLike[str] | IO[bytes],
    format: str | None,
    quality: int | None,
    metadata: bool,
    overwrite: bool,
) -> list[str]:
    """Encode a photo as `encode_photo` does, and write it to a path, atomically, or to a file.

    Without `format`, the target's extension gives it. An open file without a known extension
    gets the source's format, or else PNG.

    Returns:
        The file's losses.

    Raises:
        PhotoError: The target cannot be written, or it exists and `overwrite` is false.
    """
    _check_flag("overwrite", overwrite)
    if isinstance(target, str | os.PathLike):
        name, default_format = os.fspath(target), Path(target).suffix
    elif hasattr(target, "write") and not isinstance(target, io.TextIOBase):
        name = str(getattr(target, "name", ""))
        candidates = Path(name).suffix[1:].lower(), photo.file.format if photo.file else ""
        default_format = next(
            (candidate for candidate in candidates if candidate in FORMATS), "png"
        )
    else:
        raise TypeError(f"target must be a path or a binary file, got {type(target).__name__}")
    data, losses = encode_photo(
        photo, default_format if format is None else format, quality, metadata
    )
    with translate_write_errors(name, PhotoError):
        if isinstance(target, str | os.PathLike):
            with atomic_write(Path(target), overwrite=overwrite) as file:
                file.write(data)
        else:
            target.write(data)
    return losses


def _validate_quality(quality: object) -> int | None:
    if quality is None:
        return None
    message = f"quality must be an integer from 1 to {MAX_QUALITY}, got {quality!r}"
    if isinstance(quality, bool) or not isinstance(quality, Real):
        raise TypeError(message)
    if float(quality) not in range(1, MAX_QUALITY + 1):
        raise ValueError(message)
    return round(float(quality))


def _check_flag(name: str, value: object) -> None:
    """A string such as "false" would count as true."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, got {value!r}")
