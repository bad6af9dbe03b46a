"""An image file whose header has been validated, and its upright pixels."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import IO

import pyvips

from recsal.array_types import Pixels
from recsal.errors import PhotoError, RecsalError, TooLargeError
from recsal.image.geometry import Shape
from recsal.photo.decoders import heif, jpeg, vips
from recsal.photo.decoders.header import ImageHeader
from recsal.photo.formats.detection import HEIF_BRANDS, SIGNATURE_BYTES, detect_format
from recsal.photo.formats.jpeg import normalize_jpeg_header
from recsal.utils.fork_safety import block_fork

type FileSource = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]


def check_max_pixels(max_pixels: float) -> None:
    if isinstance(max_pixels, bool) or not isinstance(max_pixels, Real):
        raise TypeError(f"max_pixels must be a number, got {max_pixels!r}")
    if not max_pixels >= 1:
        raise ValueError(f"max_pixels must be at least 1, got {max_pixels!r}")


def check_size(shape: Shape, max_pixels: int, name: str) -> None:
    check_max_pixels(max_pixels)
    if shape[0] * shape[1] > max_pixels:
        raise TooLargeError(f"{name} is {shape[1]}x{shape[0]}, more than max_pixels={max_pixels:,}")


def get_parameter_name(error_type: type[RecsalError]) -> str:
    return "photo" if error_type is PhotoError else "mask"


class EncodedImage:
    """The bytes and the header of a photo or a mask. An invalid one raises `error_type`."""

    def __init__(self, source: FileSource, max_pixels: int, error_type: type[RecsalError]) -> None:
        self.error_type = error_type
        self.name = get_parameter_name(error_type)
        if isinstance(source, str | os.PathLike):
            self.name += f" {os.fspath(source)!r}"
        with self._translate_errors():
            self.format, self.data = _read_file(source)
            if self.format == "jpeg":
                self.data = normalize_jpeg_header(self.data)
            self.header = self._read_header()
        self.shape = self.header.shape
        check_size(self.shape, max_pixels, self.name)

    @block_fork()
    def decode(self, min_shape: Shape | None = None) -> Pixels:
        """Return the upright pixels. A JPEG may be downscaled, but not below `min_shape`."""
        with self._translate_errors():
            if self.format == "jpeg":
                min_height, min_width = min_shape or self.shape
                max_shrink = min(self.shape[0] / min_height, self.shape[1] / min_width)
                return jpeg.decode(self.data, self.header, max_shrink)
            decoder = heif if self.format in HEIF_BRANDS else vips
            pixels: Pixels = decoder.decode(self.data, self.format, self.header)
            return pixels

    @block_fork()
    def _read_header(self) -> ImageHeader:
        if self.format == "jpeg":
            return jpeg.read_header(self.data)
        decoder = heif if self.format in HEIF_BRANDS else vips
        header: ImageHeader = decoder.read_header(self.data, self.format)
        return header

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.error_type(f"cannot read {self.name}: {error.strerror or error}") from error
        except ValueError as error:
            raise self.error_type(f"cannot read {self.name}: {error}") from error
        except pyvips.Error as error:
            reason = vips.get_error_reason(error)
            raise self.error_type(f"cannot read {self.name}: it is damaged ({reason})") from error


def _read_file(source: FileSource) -> tuple[str, bytes]:
    """Return the format and the bytes. A path to another kind of file is not read whole."""
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            signature = file.read(SIGNATURE_BYTES)
            return detect_format(signature), signature + file.read()
    data = bytes(source if isinstance(source, bytes | bytearray | memoryview) else source.read())
    return detect_format(data[:SIGNATURE_BYTES]), data
