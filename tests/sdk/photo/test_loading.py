import io
import pickle
from itertools import batched

import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageOps

import recsal
from recsal.photo import read_photo
from support.photo_files import (
    MAKE,
    ORIENTATION,
    PIXELS,
    compute_mean_error,
    create_exif,
    create_file,
    create_png,
    open_file,
    transcode,
)


@pytest.mark.parametrize(
    ("format", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "L", {}),
        ("MPO", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (96, 64))]}),
        ("PNG", "P", {}),
        ("PNG", "RGBA", {}),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}),
        ("TIFF", "RGB", {"big_tiff": True}),
        ("GIF", "P", {}),
        ("WEBP", "RGB", {}),
        ("AVIF", "RGB", {}),
    ],
)
def test_read_photo_matches_pillow(format, mode, options):
    source = create_file(format, mode=mode, **options)
    expected = open_file(source).convert("RGB" if mode == "P" else mode)
    assert compute_mean_error(read_photo(source).pixels, expected) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "AVIF", "HEIC"])
def test_read_photo_applies_orientation_once(format, orientation):
    exif = create_exif({ORIENTATION: orientation})
    expected = ImageOps.exif_transpose(open_file(create_file("PNG", exif=exif)))
    source = create_file(format, exif=exif)
    for item in (source, open_file(source)):
        photo = read_photo(item)
        assert photo.shape == expected.size[::-1]
        assert compute_mean_error(photo.pixels, expected) < 4
        saved = ImageOps.exif_transpose(open_file(transcode(photo, "png").data))
        assert np.array_equal(saved, photo.pixels)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIC"])
def test_read_photo_rejects_truncated_file(format):
    source = create_file(format)
    with pytest.raises(recsal.PhotoError, match="damaged"):
        read_photo(source[: len(source) * 3 // 4]).copy_if_borrowed()


def test_read_photo_checks_max_pixels_before_decoding():
    with pytest.raises(recsal.TooLargeError, match="96x64"):
        read_photo(create_file("JPEG")[:700], max_pixels=6000)


@pytest.mark.parametrize("max_pixels", ["100", None, True])
def test_read_photo_names_max_pixels_of_wrong_type(max_pixels):
    with pytest.raises(TypeError, match="max_pixels"):
        recsal.predict(PIXELS, max_pixels=max_pixels)


@pytest.mark.parametrize(
    ("photo", "expected_message"),
    [
        (np.full((8, 8, 3), np.nan), "NaN"),
        (np.full((8, 8, 3), 200.0), "ambiguous"),
        (np.zeros((8, 8, 3), int), "int64"),
        (np.zeros((3, 8, 8), np.uint8), "channels"),
        (b"", "empty"),
        (7, "not int"),
        (b"\0\0\0\x10ftypisom\0\0\0\0", "not a JPEG"),
        (b"II*\0\x10\0\0\0CR\2\0", r"raw file \(Canon CR2"),
        (b"\0\0\0\x10ftypcrx \0\0\0\0", r"raw file \(Canon CR3"),
        (b"FUJIFILMCCD-RAW 0201", r"raw file \(Fujifilm RAF"),
        (b"IIRO\x08\0\0\0", r"raw file \(Olympus ORF"),
    ],
)
def test_read_photo_names_invalid_source(photo, expected_message):
    with pytest.raises(recsal.PhotoError, match=expected_message):
        recsal.predict(photo)


@pytest.mark.parametrize(
    ("tag", "photometric", "expected_message"),
    [
        ((50706, "B", 4, (1, 4, 0, 0)), "cfa", r"raw file \(DNG"),
        ((MAKE, "s", 0, "NIKON CORPORATION"), "cfa", r"raw file \(Nikon NEF"),
        ((MAKE, "s", 0, "Scanner"), "minisblack", "first image is a thumbnail"),
    ],
)
def test_read_photo_rejects_tiff_thumbnail(tag, photometric, expected_message):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(PIXELS, subfiletype=1, subifds=1, extratags=[tag])
        writer.write(np.zeros((128, 192), np.uint16), photometric=photometric)
    with pytest.raises(recsal.PhotoError, match=expected_message):
        read_photo(file.getvalue())


def test_read_photo_converts_lab_tiff():
    photo = read_photo(create_file("TIFF", mode="LAB"))
    assert compute_mean_error(photo.create_preview(photo.shape), PIXELS) < 4
    assert transcode(photo, "tiff").losses == ["the Lab color space, so it is in sRGB"]


def test_read_photo_ignores_extra_tiff_channel():
    image = Image.frombytes("RGBX", (96, 64), np.dstack([PIXELS, 0 * PIXELS[..., 0]]).tobytes())
    image.save(file := io.BytesIO(), "TIFF")
    saved, losses = transcode(file.getvalue(), "png")
    assert np.array_equal(open_file(saved), PIXELS) and losses == ["the spare channels"]


def test_wide_gamut_photo_is_edited_in_its_own_space(photo_and_mask):
    photo, mask = photo_and_mask
    image = pyvips.Image.new_from_array(photo, interpretation="srgb")
    image = image.icc_transform("p3", input_profile="srgb")
    source, pixels = image.pngsave_buffer(), image.numpy()
    assert compute_mean_error(read_photo(source).create_preview(mask.shape), photo) < 1
    edit = recsal.reduce_distraction(source, mask, operator="warp")
    saved = open_file(edit.encode("png"))
    assert saved.info["icc_profile"] == open_file(source).info["icc_profile"]
    assert np.array_equal(np.asarray(saved)[~edit.mask], pixels[~edit.mask])
    background = pixels[230:, :100].mean((0, 1))
    assert np.asarray(saved)[mask].mean(0) == pytest.approx(background, abs=8)


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_edit_keeps_jpeg_channels_and_pickles(photo_and_mask, mode):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(create_file("JPEG", photo, mode), mask, operator="warp")
    saved = edit.encode("jpeg")
    assert open_file(saved).mode == mode
    assert pickle.loads(pickle.dumps(edit)).encode("jpeg") == saved
    preview = read_photo(saved).create_preview(mask.shape)
    assert preview[mask].mean(0) == pytest.approx(preview[230:, :100].mean((0, 1)), abs=15)


@pytest.mark.parametrize(
    ("compression", "removed_bytes", "expected_message"),
    [("zlib", 500, "damaged"), ("zstd", 0, "compression 50000 is not supported")],
)
def test_read_photo_rejects_undecodable_tiles(compression, removed_bytes, expected_message):
    tifffile.imwrite(file := io.BytesIO(), PIXELS, compression=compression, tile=(32, 32))
    with pytest.raises(recsal.PhotoError, match=expected_message):
        read_photo(file.getvalue()[: -removed_bytes or None])


def test_read_photo_expands_limited_range_png():
    source = create_png((b"cICP", bytes([1, 13, 0, 0])))
    expected = np.clip((PIXELS - 16.0) * 255 / 219, 0, 255)
    assert compute_mean_error(read_photo(source).pixels, expected) < 0.5
    assert compute_mean_error(read_photo(transcode(source, "png").data).pixels, expected) < 0.5


def test_read_photo_keeps_gif_profile():
    profile, source = bytes(pyvips.Image.profile_load("p3")), create_file("GIF")
    blocks = b"".join(bytes([len(block), *block]) for block in batched(profile, 255))
    source = source[:-1] + b"!\xff\x0bICCRGBG1012" + blocks + b"\0;"
    assert open_file(transcode(source, "png").data).info["icc_profile"] == profile
