import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from recsal import _kernels


@pytest.mark.parametrize(("band_count", "channel_count"), [(3, 3), (4, 3), (2, 1), (4, 4)])
@pytest.mark.parametrize(
    ("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float32", 1), ("float64", 1)]
)
def test_blend_matches_reference(band_count, channel_count, dtype, white):
    rng = np.random.default_rng(0)
    pixels = (rng.random((9, 70, band_count)) * white).astype(dtype)
    edited = rng.uniform(-0.2, 1.2, (1, channel_count, 9, 70)).astype(np.float32)
    alpha = rng.uniform(-0.5, 1.5, (9, 70)).clip(0, 1).astype(np.float32)
    expected = pixels.astype(float)
    colors = expected[..., :channel_count]
    colors += alpha[..., None] * (edited[0].transpose(1, 2, 0).clip(0, 1) * white - colors)
    actual = _kernels.blend(pixels, edited, alpha)
    assert actual.dtype == dtype
    np.testing.assert_allclose(actual, expected, atol=0.52 if white > 1 else 1e-6)
    assert np.array_equal(actual[alpha == 0], pixels[alpha == 0])


def test_apply_lut_is_trilinear():
    rng = np.random.default_rng(0)
    lut = rng.random((5, 5, 5, 3), np.float32)
    srgb = rng.uniform(-0.1, 1.1, (1, 3, 7, 30)).astype(np.float32)
    expected = [map_coordinates(lut[..., c], 4 * srgb[0].clip(0, 1), order=1) for c in range(3)]
    np.testing.assert_allclose(_kernels.apply_lut(lut, srgb)[0], expected, atol=1e-5)


def test_copy_patches_interpolates_between_offsets():
    pixels = np.random.default_rng(0).random((4, 40, 1), np.float32)
    offsets, weights = np.int32([[[[3, 0], [9, 1]]]]), np.ones((1, 1, 2), np.float32)
    actual = _kernels.copy_patches(pixels, 1, offsets, weights, (0, 0, 0.1, 1), (0, 0, 11, 1))
    t = np.linspace(0, 1, 11)
    expected = (1 - t) * pixels[0, 3:14, 0] + t * pixels[1, 9:20, 0]
    np.testing.assert_allclose(actual[0, 0, 0], expected, atol=1e-6)
