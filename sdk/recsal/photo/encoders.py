"""Compression of pixels to each format, with their color space but no other metadata."""

import io
from functools import cache
from typing import Any

import numpy as np
import pyvips

from recsal.array_types import IntArray
from recsal.image.cicp import PRIMARIES_BT709, PRIMARIES_BT2020, TRANSFER_SRGB, Cicp
from recsal.image.color import ColorSpace
from recsal.photo.conversion import ConvertedImage
from recsal.photo.decoders.heif import import_pillow_heif
from recsal.photo.decoding import EncodedImage
from recsal.photo.formats import jpeg, png, webp

DEFAULT_QUALITY, MAX_QUALITY = 95, 100
DEFAULT_HEIC_QUALITY = 70  # a PSNR of about 48 dB on a phone photo
HEIC_PRESET = "superfast"  # half the time of the default preset, at a similar size and PSNR
MIN_FULL_CHROMA_QUALITY = 90
AVIF_SPEED = 7
PNG_COMPRESSION_LEVEL = 3
JPEG_420_SAMPLING = bytes([0x22, 0x11, 0x11])
MATRIX_RGB, MATRIX_BT601, MATRIX_BT2020, UNSPECIFIED_CODE_POINT = 0, 6, 9, 2
FULL_RANGE = 1
HEIC_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by band count


def compress_image(
    image: ConvertedImage, format: str, quality: int | None, source: EncodedImage | None
) -> bytes:
    """Encode `image`. Without `quality`, a `source` of the same format sets the compression."""
    if format == "avif":
        return _compress_avif(image, quality or DEFAULT_QUALITY)
    if format == "heic":
        return _compress_heic(image, quality or DEFAULT_HEIC_QUALITY)
    if format == "png":
        return _compress_png(image, source)
    space = image.space
    if source and source.format == "png" and not space.profile:
        color_chunks = png.read_color_chunks(source.data)
        space = ColorSpace(
            space.channels, png.create_equivalent_profile(color_chunks, space.channels)
        )
    source_data = source.data if source and source.format == format else None
    options = _get_vips_options(format, quality, source_data)
    return bytes(space.to_vips(image.pixels).write_to_buffer(f".{format}", keep="icc", **options))


def _get_vips_options(format: str, quality: int | None, source: bytes | None) -> dict[str, Any]:
    if format == "tiff":
        return {"compression": "deflate"}
    if source and format == "jpeg":
        sampling = jpeg.read_frame_header(list(jpeg.iterate_segments(source))).sampling_factors
        return {
            "Q": quality or _find_matching_quality(source),
            "subsample_mode": "on" if sampling == JPEG_420_SAMPLING else "off",
        }
    if source and quality is None and webp.is_lossless(source):
        return {"lossless": True, "exact": True}
    return {"Q": quality or DEFAULT_QUALITY}


def _find_matching_quality(source: bytes) -> int:
    """Return the lowest quality whose quantization is nowhere coarser than the source JPEG's."""
    source_tables = jpeg.read_quantization_tables(source)
    for quality in range(1, MAX_QUALITY if source_tables else 0):  # lossless JPEG has no tables
        tables = _get_standard_tables(quality)
        if all((tables[min(index, 1)] <= table).all() for index, table in source_tables.items()):
            return quality
    return MAX_QUALITY


@cache
def _get_standard_tables(quality: int) -> dict[int, IntArray]:
    pixel = pyvips.Image.black(1, 1, bands=3).copy(interpretation="srgb")
    return jpeg.read_quantization_tables(pixel.jpegsave_buffer(Q=quality))


def _compress_png(image: ConvertedImage, source: EncodedImage | None) -> bytes:
    data = image.space.to_vips(image.pixels).pngsave_buffer(
        compression=PNG_COMPRESSION_LEVEL, filter="up", keep="icc"
    )
    chunks = png.read_color_chunks(source.data) if source and source.format == "png" else {}
    cicp = png.get_cicp(chunks) or image.space.cicp
    if image.space.profile:
        chunks = {}  # the profile overrides gAMA, cHRM and sRGB
    if cicp:
        chunks[b"cICP"] = bytes([*cicp, MATRIX_RGB, FULL_RANGE])
    return png.insert_chunks(data, [png.serialize_chunk(*chunk) for chunk in chunks.items()])


def _get_heif_color(image: ConvertedImage) -> tuple[bytes | None, Cicp, int]:
    """Return the profile, the code points and the YCbCr matrix. Code points replace a profile."""
    space = image.space
    if space.cicp:
        matrix = MATRIX_BT2020 if space.cicp.primaries == PRIMARIES_BT2020 else MATRIX_BT601
        return None, space.cicp, matrix
    if space.profile:
        return space.profile, Cicp(UNSPECIFIED_CODE_POINT, UNSPECIFIED_CODE_POINT), MATRIX_BT601
    return None, Cicp(PRIMARIES_BT709, TRANSFER_SRGB), MATRIX_BT601


def _compress_avif(image: ConvertedImage, quality: int) -> bytes:
    import imagecodecs

    profile, cicp, matrix = _get_heif_color(image)
    samples = image.pixels >> 16 - image.bit_depth if image.bit_depth > 8 else image.pixels
    data = imagecodecs.avif_encode(
        np.ascontiguousarray(samples),
        quality,
        speed=AVIF_SPEED,
        bitspersample=image.bit_depth,
        pixelformat="yuv444" if quality >= MIN_FULL_CHROMA_QUALITY else "yuv420",
        primaries=cicp.primaries,
        transfer=cicp.transfer,
        matrix=matrix,
        iccprofile=profile,
        numthreads=pyvips.concurrency_get(),
    )
    return bytes(data)


def _compress_heic(image: ConvertedImage, quality: int) -> bytes:
    profile, cicp, matrix = _get_heif_color(image)
    height, width, band_count = image.pixels.shape
    mode = HEIC_MODES[band_count] + (";16" if image.bit_depth > 8 else "")
    heif_file = import_pillow_heif().from_bytes(mode, (width, height), image.pixels.tobytes())
    heif_file.save(
        file := io.BytesIO(),
        quality=quality,
        chroma=444 if quality >= MIN_FULL_CHROMA_QUALITY else 420,
        enc_params={"preset": HEIC_PRESET},
        bit_depth=image.bit_depth,
        icc_profile=profile,
        save_nclx_profile=True,
        color_primaries=cicp.primaries,
        transfer_characteristics=cicp.transfer,
        matrix_coefficients=matrix,
        full_range_flag=FULL_RANGE,
    )
    return file.getvalue()
