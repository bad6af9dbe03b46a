import struct
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import pyvips

import recsal
from recsal.photo import read_photo
from recsal.photo.formats.heif import HeifContainer, serialize_box
from recsal.photo.formats.heif_writing import Property, extract_image, serialize_heif
from support.photo_files import (
    MAKE,
    PIXELS,
    compute_mean_error,
    create_exif,
    create_file,
    open_file,
    transcode,
)


def create_10_bit_heic(primaries, transfer, **options):
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
    return create_file("HEIC", PIXELS * np.uint16(257), matrix_coefficients=6, **codes, **options)


@pytest.mark.parametrize("subsampling", ["4:0:0", "4:4:4"])
def test_decode_expands_limited_range_avif(subsampling):
    ramp = np.tile(np.arange(256, dtype=np.uint8)[:, None], (16, 1, 3))
    source = create_file("AVIF", ramp, subsampling=subsampling, range="limited", quality=95)
    assert compute_mean_error(read_photo(source).pixels, ramp) < 1


def test_decode_applies_clean_aperture():
    box = serialize_box(b"clap", struct.pack(">8i", 40, 1, 20, 1, -8, 1, 2, 1))
    file = extract_image(HeifContainer(imagecodecs.avif_encode(PIXELS, speed=10)))
    file.items[file.primary_id].properties.append(Property(box, is_essential=True))
    assert np.array_equal(read_photo(serialize_heif(file)).pixels, PIXELS[24:44, 20:60])


def test_decode_scales_10_bit_white_to_65535():
    white = np.full((16, 16, 4), 1023, np.uint16)
    source = imagecodecs.avif_encode(white, bitspersample=10, speed=10)
    assert (read_photo(source).pixels == 65535).all()
    assert transcode(source, "jpeg").losses == ["the depth beyond 8 bits"]


def test_decode_expands_gray_heic_to_rgb():
    pixels = read_photo(create_file("HEIC", PIXELS[..., 1], "L")).pixels
    assert compute_mean_error(pixels, PIXELS[..., [1, 1, 1]]) < 2


def test_read_header_names_missing_extra(monkeypatch):
    source = create_file("HEIC")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    for call in (lambda: read_photo(source), lambda: transcode(PIXELS, "heic")):
        with pytest.raises(recsal.PhotoError, match=r"recsal\[heic\]"):
            call()


def test_exif_item_with_app1_marker_is_kept():
    block = create_exif({MAKE: "Example"})
    item = b"\0\0\0\x0a\xff\xe1" + (len(block) + 2).to_bytes(2) + block
    source = create_file("HEIC", exif=block + b"PAD!").replace(b"\0\0\0\6" + block + b"PAD!", item)
    assert item in source
    assert open_file(transcode(source, "jpeg").data).getexif()[MAKE] == "Example"


@pytest.mark.parametrize("codes", [(9, 16), (9, 18), (12, 16), (9, 1), (12, 13)])
def test_code_points_and_depth_are_kept(codes):
    photo = read_photo(create_10_bit_heic(*codes))
    heic, avif, png = (transcode(photo, format) for format in ("heic", "avif", "png"))
    assert not heic.losses + avif.losses + png.losses
    heic_info = pillow_heif.open_heif(heic.data).info
    profile = heic_info["nclx_profile"]
    assert (profile["color_primaries"], profile["transfer_characteristics"]) == codes
    avif_info = imagecodecs.avif_info(avif.data)
    assert (avif_info["primaries"], avif_info["transfer"]) == codes
    assert heic_info["bit_depth"] == avif_info["bitspersample"] == 10
    assert b"cICP" + bytes([*codes, 0, 1]) in png.data
    for saved in (heic, avif, png):
        assert compute_mean_error(read_photo(saved.data).pixels / 257, PIXELS) < 3


def test_sdr_code_points_become_a_profile():
    saved = open_file(transcode(create_10_bit_heic(12, 13), "jpeg").data)
    assert saved.info["icc_profile"] == pyvips.Image.profile_load("p3")


def test_hdr_photo_is_tone_mapped_for_jpeg():
    photo = read_photo(create_10_bit_heic(9, 18))
    saved, losses = transcode(photo, "jpeg")
    assert losses == ["the depth beyond 8 bits", "the HDR range, so it is in sRGB"]
    assert compute_mean_error(open_file(saved), photo.create_preview(photo.shape)) < 2


def test_hdr_light_level_is_kept_or_reported():
    level = {"max_content_light_level": 1000, "max_pic_average_light_level": 200}
    source = create_10_bit_heic(9, 16, content_light_level=level)
    assert (
        pillow_heif.open_heif(transcode(source, "heic").data).info["content_light_level"] == level
    )
    assert transcode(source, "png").losses == ["the HDR content light level"]


def test_decode_ignores_image_group_that_libavif_rejects():
    file = extract_image(HeifContainer(imagecodecs.avif_encode(PIXELS, speed=10)))
    file.alternative_ids = [file.primary_id]
    source = serialize_heif(file).replace(
        b"altr" + struct.pack(">3I", 0, 2, 1), b"pymd" + struct.pack(">3I", 0, 2, 0)
    )
    with pytest.raises(imagecodecs.AvifError):
        imagecodecs.avif_decode(source)
    assert np.array_equal(read_photo(source).pixels, PIXELS)
