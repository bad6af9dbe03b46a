import cv2
import numpy as np
import pytest

import recsal

SKY_COLOR = (110, 150, 220)


def create_disc_photo(shape, blur_sigma_px):
    """Return a dark disc on a flat sky, and its mask at half opacity."""
    center, radius = (shape[1] // 2, shape[0] // 2), shape[0] // 12
    alpha = cv2.circle(np.zeros(shape, np.float32), center, radius, 1, -1)
    alpha = cv2.GaussianBlur(alpha, (0, 0), blur_sigma_px)
    return np.rint((1 - 0.9 * alpha[..., None]) * np.float32(SKY_COLOR)).astype(
        np.uint8
    ), alpha > 0.5


def measure_margin(edit, mask):
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return distance[edit.mask].max()


@pytest.mark.parametrize(
    ("shape", "blur_sigma_px"), [((480, 640), 0.7), ((480, 640), 2), ((1500, 2000), 5)]
)
def test_auto_margin_removes_the_rim_within_one_percent(shape, blur_sigma_px):
    photo, mask = create_disc_photo(shape, blur_sigma_px)
    edit = recsal.reduce_distraction(photo, mask)
    assert np.abs(edit.image.astype(int) - SKY_COLOR).max() <= 3
    assert np.array_equal(edit.image[~edit.mask], photo[~edit.mask])
    assert np.array_equal(edit.regions[0].mask, edit.mask)
    assert measure_margin(edit, mask) <= min(shape[1] / 100, 3 * blur_sigma_px + 3)


def test_auto_margin_includes_unmasked_object_part():
    photo, mask = create_disc_photo((480, 640), 0.5)
    photo[196:201, 318:323] = photo[240, 320]
    assert np.abs(recsal.reduce_distraction(photo, mask).image.astype(int) - SKY_COLOR).max() <= 3


def test_auto_margin_is_one_pixel_around_a_loose_mask():
    photo, _ = create_disc_photo((480, 640), 1)
    assert recsal.reduce_distraction(photo, (260, 180, 380, 300)).regions[0].box == (
        259,
        179,
        381,
        301,
    )


@pytest.mark.parametrize("margin", [0, 9])
def test_explicit_margin_is_exact(margin):
    photo, mask = create_disc_photo((240, 320), 1)
    edit = recsal.reduce_distraction(photo, mask, margin=margin)
    assert measure_margin(edit, mask) == margin
    assert np.array_equal(edit.image[~edit.mask], photo[~edit.mask])


def test_adjustment_has_no_margin(photo_and_mask):
    photo, mask = photo_and_mask
    assert np.array_equal(
        recsal.reduce_distraction(photo, mask, operator="recolor", margin=5).mask, mask
    )


@pytest.mark.parametrize("margin", ["auto", 9])
def test_margin_excludes_protected_pixels(margin):
    photo, mask = create_disc_photo((480, 640), 2)
    edit = recsal.reduce_distraction(photo, mask, margin=margin, keep=(0, 0, 281, 480))
    assert not edit.mask[:, :281].any() and np.array_equal(edit.image[:, :281], photo[:, :281])


@pytest.mark.parametrize(("peak", "feather_sigma_px"), [(0.9, 0.1), (1, 6)])
def test_probability_or_feathered_mask_erases_completely(peak, feather_sigma_px):
    photo, mask = create_disc_photo((480, 640), 0.7)
    soft_mask = cv2.GaussianBlur(np.float32(mask * peak), (0, 0), feather_sigma_px).clip(0, 1)
    edited = recsal.reduce_distraction(photo, soft_mask).image
    assert np.abs(edited.astype(int) - SKY_COLOR).max() <= 3


def test_probability_mask_background_is_ignored():
    photo, mask = create_disc_photo((240, 320), 0.7)
    probabilities = np.maximum(0.9 * mask, np.random.default_rng(0).uniform(0.04, 0.1, mask.shape))
    actual, expected = (recsal.reduce_distraction(photo, x) for x in (probabilities, mask))
    assert np.array_equal(actual.image, expected.image)


def test_gray_mask_blends_and_lowers_confidence():
    photo, mask = create_disc_photo((240, 320), 0.7)
    edit = recsal.reduce_distraction(photo, mask * 0.5, operator="warp")
    assert edit.image[120, 160] == pytest.approx((photo[120, 160] + np.array(SKY_COLOR)) / 2, abs=2)
    assert edit.regions[0].confidence < 0.01


def test_auto_margin_leaves_sources_around_a_near_total_mask():
    photo = np.full((300, 400, 3), SKY_COLOR, np.uint8)
    photo[4:-4, 4:-4] = 0
    edit = recsal.reduce_distraction(photo, (3, 3, 397, 297), operator="warp")
    assert np.abs(edit.image.astype(int) - SKY_COLOR).max() <= 3
    assert edit.regions[0].confidence == 0


def test_explicit_margin_over_the_whole_photo_is_rejected():
    with pytest.raises(recsal.MaskError, match="margin=500"):
        recsal.reduce_distraction(*create_disc_photo((240, 320), 1), margin=500)
