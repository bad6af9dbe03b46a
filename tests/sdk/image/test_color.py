import io
from unittest.mock import Mock

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

import recsal
from recsal import _kernels
from recsal.image.cicp import CHROMATICITIES, PRIMARIES_DISPLAY_P3, TRANSFER_HLG, TRANSFER_PQ, Cicp
from recsal.image.color import ColorSpace, quantize
from recsal.image.icc import create_profile

UINT16 = np.dtype(np.uint16)


@pytest.mark.parametrize("transfer", [TRANSFER_PQ, TRANSFER_HLG])
@pytest.mark.parametrize("channel_count", [1, 3])
def test_hdr_conversion_is_reversible(transfer, channel_count):
    space = ColorSpace(channel_count, cicp=Cicp(9, transfer))
    signal = np.random.default_rng(0).uniform(0.3, 1, (16, 16, channel_count)).astype(np.float32)
    assert space.from_srgb(space.to_srgb(signal)) == pytest.approx(signal, abs=2e-3)


# ITU-R BT.2408: an 18% gray card is 26 nits, which is 38% of both signals.
@pytest.mark.parametrize("transfer", [TRANSFER_PQ, TRANSFER_HLG])
def test_hdr_conversion_maps_reference_levels(transfer):
    signal = np.float32([[[0], [0.38], [1]]]).repeat(3, 2)
    srgb = ColorSpace(3, cicp=Cicp(9, transfer)).to_srgb(signal)
    gray_card = 1.055 * (26 / 203) ** (1 / 2.4) - 0.055
    assert pytest.approx(np.tile([0, gray_card, 1], (3, 1)), abs=0.006) == srgb[0].T


def test_bt2020_profile_matches_bt2087_matrix():
    space = ColorSpace(3, cicp=Cicp(9, 1))
    linear_red = np.array([0.6274, 0.0691, 0.0164])  # BT.709 red, in BT.2020
    pixel = (1.055 * linear_red ** (1 / 2.4) - 0.055).astype(np.float32)[None, None]
    assert space.to_srgb(pixel)[0, 0] == pytest.approx([1, 0, 0], abs=0.01)
    image = Image.fromarray(quantize(pixel, np.dtype(np.uint8)))
    converted = ImageCms.profileToProfile(
        image, io.BytesIO(space.profile), ImageCms.createProfile("sRGB")
    )
    assert converted.getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=5)


@pytest.mark.parametrize(("gamma", "uses_matrix"), [(None, True), (2.2, False)])
def test_wide_gamut_profile_matches_littlecms(monkeypatch, gamma, uses_matrix):
    profile = create_profile(CHROMATICITIES[PRIMARIES_DISPLAY_P3], gamma, 3)
    convert_primaries = Mock(wraps=_kernels.convert_primaries)
    monkeypatch.setattr(_kernels, "convert_primaries", convert_primaries)
    space = ColorSpace(3, profile)
    pixels = np.random.default_rng(1).integers(0, 256, (30, 40, 3), np.uint8)
    srgb = space.to_srgb(pixels)
    expected = ImageCms.profileToProfile(
        Image.fromarray(pixels), io.BytesIO(profile), ImageCms.createProfile("sRGB")
    )
    assert np.abs(255 * srgb.clip(0, 1) - expected).mean() < 0.4
    assert (convert_primaries.call_count > 1) == uses_matrix  # the first call probes the profile
    assert np.abs(255 * space.from_srgb(srgb) - pixels).mean() < 0.2


def test_pq_photo_is_edited_in_its_own_space(photo_and_mask):
    photo, mask = photo_and_mask
    space = ColorSpace(3, cicp=Cicp(9, TRANSFER_PQ))
    samples = quantize(space.from_srgb(photo / np.float32(255)), UINT16) >> 6
    source = imagecodecs.avif_encode(samples, bitspersample=10, primaries=9, transfer=16, speed=10)
    edit = recsal.reduce_distraction(source, mask, operator="warp")
    assert np.array_equal(edit.image[~edit.mask] >> 6, samples[~edit.mask])
    background = samples[230:, :100].mean((0, 1))
    assert (edit.image[mask] >> 6).mean(0) == pytest.approx(background, abs=15)
