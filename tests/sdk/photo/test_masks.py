import io

import numpy as np
import pytest
from PIL import Image

import recsal
from recsal.photo import read_mask


def encode_image(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def create_palette_png(mask):
    image = Image.fromarray(mask.view(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0])
    return encode_image(image)


MASK_CONVERTERS = {
    "bool": lambda mask: mask,
    "0/1": lambda mask: mask.astype(int),
    "0/255": lambda mask: mask * np.uint8(255),
    "float": lambda mask: mask.astype(float),
    "float 0/255": lambda mask: mask * 255.0,
    "16-bit": lambda mask: encode_image(Image.fromarray(mask * np.uint16(65535))),
    "1-bit": lambda mask: encode_image(Image.fromarray(mask)),
    "CMYK": lambda mask: encode_image(Image.fromarray(mask).convert("CMYK"), "TIFF"),
    "PIL": Image.fromarray,
    "palette": create_palette_png,
    "black on a transparent layer": lambda mask: mask[..., None] * np.uint8([0, 0, 0, 255]),
    "a translucent red brush": lambda mask: mask[..., None] * np.uint8([255, 0, 0, 100]),
    "opaque RGBA": lambda mask: mask[..., None] * np.uint8(255) | np.uint8([0, 0, 0, 255]),
}


@pytest.mark.parametrize("name", MASK_CONVERTERS)
def test_read_mask_accepts_each_representation(photo_and_mask, name):
    _, mask = photo_and_mask
    assert np.array_equal(read_mask(MASK_CONVERTERS[name](mask), mask.shape), mask * 255)


def test_read_mask_ignores_transparent_border(photo_and_mask):
    _, mask = photo_and_mask
    image = MASK_CONVERTERS["opaque RGBA"](mask)
    image[:12] = 0
    assert np.array_equal(read_mask(image, mask.shape), mask * 255)


def test_read_mask_removes_jpeg_ringing(photo_and_mask):
    _, mask = photo_and_mask
    coverage = read_mask(
        encode_image(Image.fromarray(mask * np.uint8(255)), "JPEG", quality=60), mask.shape
    )
    assert np.array_equal(coverage > 0, mask)


def test_read_mask_upscales_without_dilation(photo_and_mask):
    _, mask = photo_and_mask
    assert np.array_equal(read_mask(mask, (1200, 1600)) > 0, mask.repeat(4, 0).repeat(4, 1))


def test_read_mask_clips_half_open_box():
    assert np.argwhere(read_mask(recsal.Box(-5, 1, 2, 2), (4, 4))).tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("mask", "expected_message"),
    [
        (np.ones((40, 30)), "rotated"),
        (np.ones((30, 30)), "aspect ratio"),
        (np.full((30, 40), np.nan), "NaN"),
        (np.full((30, 40), -3), "0..255"),
        ((50, 50, 60, 60), "no pixel"),
        (np.arange(1200).reshape(30, 40) % 3, "labels"),
        ((0.1, 0.1, 0.6, 0.6), "fractions"),
        ((1, 2, 3), "four numbers"),
        (None, "NoneType"),
    ],
)
def test_read_mask_names_invalid_source(mask, expected_message):
    with pytest.raises(recsal.MaskError, match=expected_message):
        read_mask(mask, (30, 40))
