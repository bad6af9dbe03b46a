import re

import imagecodecs
import numpy as np
import pytest

import recsal
from recsal.photo import read_photo
from support.photo_files import (
    PIXELS,
    compute_mean_error,
    create_file,
    insert_segment,
    open_file,
    transcode,
)

BASELINE = create_file("JPEG")
RESTARTS = create_file("JPEG", restart_marker_rows=1)
PROGRESSIVE = create_file("JPEG", progressive=True)
SCAN_OFFSET = BASELINE.index(b"\xff\xda")
LAST_TABLE_OFFSET = PROGRESSIVE.rindex(b"\xff\xc4")
PADDED_RESTARTS = re.sub(rb"\xff[\xd0-\xd7]", lambda marker: bytes(12) + marker[0], RESTARTS)
LAST_INTERVAL_OFFSET = PADDED_RESTARTS.rindex(b"\xff\xd2")

VALID_FILES = {
    "header padding": BASELINE.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "zero spectral range": BASELINE[: SCAN_OFFSET + 12] + b"\0" + BASELINE[SCAN_OFFSET + 13 :],
    "JFIF 2.01": BASELINE.replace(b"JFIF\0\1", b"JFIF\0\2", 1),
    "padding before restart markers": PADDED_RESTARTS,
    "data between scans": (
        PROGRESSIVE[:LAST_TABLE_OFFSET] + bytes(range(20)) + PROGRESSIVE[LAST_TABLE_OFFSET:]
    ),
    "padding before the end": PROGRESSIVE[:-2] + bytes(30) + PROGRESSIVE[-2:],
    "no end marker": BASELINE[:-2],
    "unknown Adobe transform": insert_segment(
        BASELINE[:2] + BASELINE[20:], 0xEE, b"Adobe\0\x64\0\0\0\0\x07"
    ),
}
DAMAGED_FILES = {
    "missing data": BASELINE[: SCAN_OFFSET + 100] + BASELINE[SCAN_OFFSET + 500 :],
    "missing scan": PROGRESSIVE[:LAST_TABLE_OFFSET],
    "truncated after padding": PADDED_RESTARTS[:-60],
    "short interval after padding": (
        PADDED_RESTARTS[: LAST_INTERVAL_OFFSET - 90] + PADDED_RESTARTS[LAST_INTERVAL_OFFSET:]
    ),
    "missing marker after padding": PADDED_RESTARTS.replace(b"\xff\xd1", b""),
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_decode_accepts_harmless_irregularity(name):
    assert np.array_equal(read_photo(VALID_FILES[name]).pixels, read_photo(BASELINE).pixels)


@pytest.mark.parametrize("name", DAMAGED_FILES)
def test_decode_rejects_data_loss(name):
    with pytest.raises(recsal.PhotoError, match="damaged"):
        read_photo(DAMAGED_FILES[name]).copy_if_borrowed()
    assert read_photo(PADDED_RESTARTS).pixels.shape == PIXELS.shape


def test_decode_reads_12_bit_and_lossless_files():
    samples = np.rint(PIXELS * (4095 / 255)).astype(np.uint16)
    photo = read_photo(imagecodecs.jpeg8_encode(samples, 95, bitspersample=12))
    assert compute_mean_error(photo.pixels / 257, PIXELS) < 2
    source = imagecodecs.jpeg8_encode(PIXELS, lossless=True)
    assert np.array_equal(read_photo(source).pixels, PIXELS)
    assert compute_mean_error(open_file(transcode(source, "jpeg").data), PIXELS) < 1
