import cv2
import numpy as np
import pytest
from skimage.color import rgb2lab

import recsal
from recsal.operators import Laplacian
from support.images import create_grass_image, draw_distractor

OPERATORS = ["warp", "recolor", "conv", "laplacian", "auto"]


def compute_redness(photo, mask):
    return rgb2lab(photo)[mask, 1].mean()


def test_recolor_keeps_lightness(photo_and_mask):
    photo, mask = photo_and_mask
    edited = recsal.reduce_distraction(photo, mask, operator="recolor").image
    assert np.abs(rgb2lab(edited) - rgb2lab(photo))[..., 0].max() < 1
    assert compute_redness(edited, mask) < 0 < compute_redness(photo, mask)


@pytest.mark.parametrize("operator", OPERATORS)
def test_reduce_does_not_tint_monochrome_photo(photo_and_mask, operator):
    photo, mask = photo_and_mask
    gray = photo[..., [0, 0, 0]]
    assert np.ptp(recsal.reduce_distraction(gray, mask, operator=operator).image, 2).max() <= 1


@pytest.mark.parametrize("operator", OPERATORS[1:4])
def test_adjustment_leaves_background_in_loose_box(operator):
    photo = np.full((300, 400, 3), (90, 130, 200), np.uint8)
    object_mask = draw_distractor(photo, (90, 190), 22)
    edited = recsal.reduce_distraction(photo, (30, 130, 150, 250), operator=operator).image
    change, near = (
        cv2.absdiff(edited, photo).max(2),
        cv2.dilate(object_mask * 1.0, np.ones((19, 19))) > 0,
    )
    assert change[object_mask].mean() > 20 and change[~near].max() <= 2


def test_conv_matches_surrounding_color(photo_and_mask):
    photo, mask = photo_and_mask
    edited = recsal.reduce_distraction(photo, mask, operator="conv").image
    assert edited[mask].mean(0) == pytest.approx(create_grass_image()[mask].mean(0), abs=30)


@pytest.mark.parametrize(
    "options",
    [
        {"smoother": "bilateral"},
        {"smoother": "nlm"},
        {"channels": "lightness"},
        {"recolor": True, "fixed": 0},
    ],
    ids=str,
)
def test_laplacian_lowers_contrast(photo_and_mask, options):
    mask, photo = photo_and_mask[1], create_grass_image()
    photo[mask] = cv2.addWeighted(photo, 2, cv2.blur(photo, (99, 99)), -1, 0)[mask]
    edited = recsal.reduce_distraction(photo, mask, operator=Laplacian(**options)).image
    assert rgb2lab(edited)[mask, 0].std() < 0.95 * rgb2lab(photo)[mask, 0].std()


@pytest.mark.parametrize("operator", ["auto", "recolor", "laplacian", "conv"])
def test_draw_attention_increases_saliency(photo_and_mask, operator):
    photo, mask = photo_and_mask
    faded = cv2.addWeighted(photo, 0.25, create_grass_image(), 0.75, 0)
    photo[mask] = faded[mask]
    edit = recsal.draw_attention(photo, mask, operator=operator)
    assert recsal.predict(edit.image).share(mask) > recsal.predict(photo).share(mask)
    assert np.array_equal(edit.image[~mask], photo[~mask])


@pytest.mark.parametrize("operator", ["laplacian", "conv"])
def test_draw_attention_leaves_no_seam_on_a_plain_background(operator):
    photo = np.full((300, 400, 3), 225, np.uint8)
    object_mask = draw_distractor(photo, (90, 190), 22)
    edited = recsal.draw_attention(photo, (55, 155, 125, 225), operator=operator).image
    assert np.abs(edited.astype(int) - photo)[object_mask].mean() > 3
    assert np.abs(edited[155:225, [55, 124]].astype(int) - 225).max() <= 2
    assert edited[~object_mask].max() < 250
