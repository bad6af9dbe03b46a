import cv2
import imagecodecs
import numpy as np
import pytest
import pyvips

import recsal
from recsal.photo import read_photo
from support.photo_files import (
    ORIENTATION,
    PIXELS,
    compute_mean_error,
    create_exif,
    create_file,
    create_xmp,
    open_file,
    transcode,
)

HDRGM = 'xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"'
GAIN_MAP_XMP = create_xmp(
    "<dc:coverage>Reykjavik</dc:coverage>", f'{HDRGM} hdrgm:GainMapMax="2" hdrgm:HDRCapacityMax="2"'
)
GAIN_MAP = np.tile(np.arange(0, 240, 5, dtype=np.uint8), (32, 1))


def create_ultra_hdr(pixels=PIXELS, gain_map=GAIN_MAP, **options):
    primary = create_file("JPEG", pixels, xmp=create_xmp(attributes=HDRGM), **options)
    return primary + create_file("JPEG", gain_map, xmp=GAIN_MAP_XMP, quality=95)


def read_gain_map(file):
    """Decode with libultrahdr, through libvips."""
    image = pyvips.Image.uhdrload_buffer(file)
    assert image.get("gainmap-max-content-boost") == pytest.approx([4, 4, 4])
    return np.asarray(open_file(image.get("gainmap-data")))


def test_gain_map_receives_the_edit(photo_and_mask):
    photo, mask = photo_and_mask
    gain_map = cv2.resize(np.where(mask, 240, 40).astype(np.uint8), (200, 150))
    edit = recsal.reduce_distraction(create_ultra_hdr(photo, gain_map), mask, operator="warp")
    assert read_gain_map(edit.encode("jpeg"))[gain_map > 200].mean() == pytest.approx(40, abs=10)


@pytest.mark.parametrize("metadata", [True, False])
def test_gain_map_is_rotated_indexed_and_free_of_other_metadata(metadata):
    source = create_ultra_hdr(exif=create_exif({ORIENTATION: 6}))
    saved, losses = transcode(source, "jpeg", metadata)
    assert compute_mean_error(read_gain_map(saved), np.rot90(GAIN_MAP, -1)) < 1
    assert not losses and b"Reykjavik" not in saved
    gain_map_size = len(saved) - saved.rindex(b"\xff\xd8\xff")
    assert f'Item:Length="{gain_map_size}"'.encode() in saved


def test_gain_map_edits_apply_in_order():
    photo = read_photo(create_ultra_hdr())
    photo = photo.with_pixels(PIXELS, lambda gain_map: gain_map // 2).with_pixels(PIXELS, np.invert)
    assert compute_mean_error(read_gain_map(transcode(photo, "jpeg").data), ~(GAIN_MAP // 2)) < 1


def test_gain_map_is_cropped_with_photo():
    photo = read_photo(create_ultra_hdr()).crop(recsal.Box(21, 0, 61, 64))
    expected = (GAIN_MAP[:, 10:30] + GAIN_MAP[:, 11:31].astype(float)) / 2
    assert compute_mean_error(read_gain_map(transcode(photo, "jpeg").data), expected) < 1


def test_gain_map_from_libultrahdr_renders_the_same():
    linear = np.dstack([(PIXELS / 255) ** 2.2 * 3, np.ones((64, 96))]).astype(np.float16)
    source = imagecodecs.ultrahdr_encode(linear)
    saved, losses = transcode(source, "jpeg")
    actual, expected = map(imagecodecs.ultrahdr_decode, (saved, source))
    assert expected.max() > 2 and compute_mean_error(actual, expected) < 0.02 and not losses
    assert saved.count(b"urn:iso:std:iso:ts:21496") == source.count(b"urn:iso:std:iso:ts:21496")


@pytest.mark.parametrize(("format", "removed_bytes"), [("png", 0), ("jpeg", 50)])
def test_gain_map_that_cannot_be_kept_is_reported(format, removed_bytes):
    source = create_ultra_hdr()
    saved, losses = transcode(source[: len(source) - removed_bytes], format)
    assert losses == ["the HDR gain map"] and b"hdrgm" not in saved


@pytest.mark.parametrize(
    ("trailer", "expected"),
    [(bytes(500), []), (b"Image_UTC_Data1700000000SEFT", ["the data after the JPEG image"])],
)
def test_trailer_is_reported_unless_it_is_padding(trailer, expected):
    assert transcode(create_ultra_hdr() + trailer, "jpeg").losses == expected
