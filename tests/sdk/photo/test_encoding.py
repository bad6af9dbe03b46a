import io

import cv2
import numpy as np
import pytest
import pyvips
from PIL import Image

import recsal
from recsal.photo import read_photo
from support.photo_files import (
    OUTPUT_FORMATS,
    PIXELS,
    compute_mean_error,
    create_file,
    create_xmp,
    open_file,
    transcode,
)


def create_edit(source=PIXELS):
    return recsal.reduce_distraction(source, np.zeros(PIXELS.shape[:2], bool))


@pytest.mark.parametrize("format", OUTPUT_FORMATS)
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_encode_photo_preserves_pixels(format, mode):
    image = Image.fromarray(PIXELS).convert(mode)
    saved, losses = transcode(np.asarray(image), format)
    assert compute_mean_error(open_file(saved).convert("RGBA"), image.convert("RGBA")) < 2
    assert not losses


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_encode_photo_preserves_16_bits_and_alpha(format):
    expected = np.dstack([PIXELS * np.uint16(256) + 77, np.full((64, 96), 60001, np.uint16)])
    saved, _ = transcode(cv2.imencode(".png", expected[..., [2, 1, 0, 3]])[1].tobytes(), format)
    assert np.array_equal(pyvips.Image.new_from_buffer(saved, "").numpy(), expected)


@pytest.mark.parametrize("quality", [60, 98])
def test_encode_photo_matches_jpeg_quantization(quality):
    source = create_file("JPEG", quality=quality, subsampling=0)
    actual, expected = open_file(transcode(source, "jpeg").data), open_file(source)
    assert (actual.quantization, actual.layer) == (expected.quantization, expected.layer)


def test_encode_photo_keeps_webp_lossless():
    pixels = np.dstack([PIXELS, np.tri(64, 96, 9, np.uint8) * 255])
    source = create_file("WEBP", pixels, lossless=True, exact=True, xmp=create_xmp())
    assert np.array_equal(open_file(transcode(source, "webp").data), pixels)


@pytest.mark.parametrize("format", ["PNG", "AVIF", "WEBP", "GIF", "TIFF", "MPO"])
def test_encode_photo_reports_further_frames(format):
    source = create_file(format, save_all=True, append_images=[Image.fromarray(~PIXELS)])
    assert transcode(source, "png").losses == ["all frames but the first"]


def test_edit_encode_warns_once_at_the_caller():
    edit = create_edit(np.dstack([PIXELS, np.full((64, 96), 200, np.uint8)]) * np.uint16(257))
    with pytest.warns(recsal.LossWarning, match="depth.*transparency") as records:
        edit.encode("jpeg")
    assert [record.filename for record in records] == [__file__]


@pytest.mark.parametrize(
    ("name", "value", "error_type"),
    [
        ("quality", "90", TypeError),
        ("quality", True, TypeError),
        ("quality", 0.9, ValueError),
        ("quality", 101, ValueError),
        ("format", 3, TypeError),
        ("format", "bmp", recsal.PhotoError),
        ("metadata", "false", TypeError),
        ("overwrite", "no", TypeError),
        ("target", None, TypeError),
        ("target", io.StringIO(), TypeError),
    ],
)
def test_edit_save_names_invalid_option(name, value, error_type):
    with pytest.raises(error_type, match=name):
        create_edit().save(**{"target": io.BytesIO(), name: value})


def test_edit_save_defaults_to_source_format():
    create_edit(create_file("HEIC")).save(file := io.BytesIO())
    assert read_photo(file.getvalue()).file.format == "heic"
    assert compute_mean_error(open_file(file.getvalue()), PIXELS) < 3


def test_edit_save_is_atomic_and_requires_overwrite(tmp_path, monkeypatch):
    edit, path = create_edit(), tmp_path / "out.png"
    path.write_bytes(b"existing")
    with pytest.raises(recsal.PhotoError, match="overwrite"):
        edit.save(path)

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(recsal.PhotoError, match="No space"):
        patch.setattr("os.fsync", raise_disk_full)
        edit.save(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"existing"
    edit.save(path, overwrite=True)
    assert np.array_equal(open_file(path.read_bytes()), edit.image)
