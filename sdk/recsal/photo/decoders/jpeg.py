"""JPEG, through libvips. libjpeg only warns of damage, as it does of harmless irregularities."""

import re
from itertools import pairwise

import numpy as np
import pyvips

from recsal.array_types import Pixels
from recsal.photo.decoders.header import ImageHeader
from recsal.photo.decoders.samples import expand_to_16_bits
from recsal.photo.decoders.vips import open_vips_image, to_array
from recsal.photo.formats import jpeg
from recsal.photo.metadata.exif import ORIENTATION
from recsal.photo.metadata.record import Metadata
from recsal.photo.orientation import normalize_orientation, orient_pair, orient_pixels

SHRINK_FACTORS = (1, 2, 4, 8)
HUFFMAN_DCT_MARKERS = (jpeg.SOF_BASELINE, jpeg.SOF_EXTENDED, jpeg.SOF_PROGRESSIVE)
RESTART_MARKER = re.compile(rb"\xff[\xd0-\xd7]")
RESTART_MARKER_COUNT = 8
DAMAGE_WARNING = re.compile(r"bad \w+ code|premature end of data segment|instead of RST")
EXTRA_BYTES_WARNING = re.compile(r"(\d+) extraneous bytes before marker 0x(d[0-7])")
MAX_CHECKED_PADDING_BYTES = 4
# Appended to entropy-coded data. A decoder reads it only if the data before it is incomplete.
SENTINEL = bytes(range(0x11, 0xFF, 7))


def read_header(data: bytes) -> ImageHeader:
    segments, metadata = list(jpeg.iterate_segments(data)), Metadata()
    frame = jpeg.read_frame_header(segments)
    if not frame.height or not frame.width:
        raise ValueError(f"its frame header gives the size {frame.width}x{frame.height}")
    jpeg.read_exif(segments, metadata)
    orientation = normalize_orientation(metadata.exif.get_integer(ORIENTATION))
    return ImageHeader(
        orient_pair((frame.height, frame.width), orientation),
        len(frame.sampling_factors),
        frame.bit_depth,
        orientation,
        jpeg.read_icc_profile(segments),
        is_cmyk=len(frame.sampling_factors) == 4,
    )


def decode(data: bytes, header: ImageHeader, max_shrink: float) -> Pixels:
    """Return the upright pixels, downscaled by a factor of at most `max_shrink`."""
    frame = jpeg.read_frame_header(list(jpeg.iterate_segments(data)))
    if frame.bit_depth != 8 or frame.marker not in HUFFMAN_DCT_MARKERS:
        return orient_pixels(_decode_rare_process(data, frame.bit_depth), header.orientation)
    shrink = max(factor for factor in SHRINK_FACTORS if factor <= max(max_shrink, 1))
    try:
        pixels = to_array(open_vips_image(data, "jpeg", fail_on="warning", shrink=shrink))
    except pyvips.Error as error:
        if _indicates_damage(error.detail, data, frame):
            raise
        pixels, probe = (
            to_array(open_vips_image(variant, "jpeg", unlimited=True, shrink=shrink))
            for variant in (data, _append_sentinels(data))
        )
        if not np.array_equal(pixels, probe):
            raise
    return orient_pixels(pixels, header.orientation)


def _indicates_damage(warning: str, data: bytes, frame: jpeg.FrameHeader) -> bool:
    """Return whether libjpeg's first warning, or the sequence of markers, shows data loss."""
    if DAMAGE_WARNING.search(warning):
        return True
    if frame.marker == jpeg.SOF_PROGRESSIVE and jpeg.find_image_end(data) is None:
        return True  # whole scans may be missing
    if match := EXTRA_BYTES_WARNING.search(warning):
        # Padding repeats one byte. Other excess data is left by an interval that decoded wrongly.
        repeat_count = min(int(match[1]), MAX_CHECKED_PADDING_BYTES) - 1
        padding = rb"(.)\1{%d}\xff+\x%s" % (repeat_count, match[2].encode())
        if not re.search(padding, data, re.DOTALL):
            return True
    return any(
        (second[1] - first[1]) % RESTART_MARKER_COUNT != 1
        for start, end in jpeg.iterate_scans(data)
        for first, second in pairwise(RESTART_MARKER.findall(data, start, end))
    )


def _append_sentinels(data: bytes) -> bytes:
    """Return the file with `SENTINEL` after every restart interval and every scan."""
    parts, offset = [], 0
    for start, end in jpeg.iterate_scans(data):
        scan = data[start:end].rstrip(b"\xff")
        intervals = re.sub(rb"\xff+[\xd0-\xd7]", lambda marker: SENTINEL + marker[0], scan)
        parts += [data[offset:start], intervals, SENTINEL]
        offset = end
    return b"".join([*parts, data[offset:]])


def _decode_rare_process(data: bytes, bit_depth: int) -> Pixels:
    """Decode 12-bit, lossless or arithmetic coding, which libvips's libjpeg lacks."""
    import imagecodecs

    if jpeg.find_image_end(data) is None:
        raise ValueError("it is damaged (premature end of JPEG file)")
    try:
        return expand_to_16_bits(imagecodecs.jpeg8_decode(data), bit_depth)
    except imagecodecs.Jpeg8Error as error:
        raise ValueError(f"its JPEG coding process is not supported ({error})") from error
