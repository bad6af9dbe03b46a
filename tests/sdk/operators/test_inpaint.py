import io
import pickle

import cv2
import numpy as np
import pytest
import pyvips
from patchmatch import patch_match
from PIL import Image

import recsal
from recsal.operators import Inpaint
from support.images import create_grass_image, draw_distractor


def inpaint_telea(crop, mask):
    return cv2.inpaint(crop, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA)


def inpaint_patch_match(crop, mask):
    return patch_match.inpaint(crop, mask, patch_size=3)


@pytest.mark.parametrize("function", [inpaint_telea, inpaint_patch_match])
def test_inpaint_erases_and_replays_without_the_function(photo_and_mask, function):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(photo, mask, operator=Inpaint(function))
    (region,) = edit.regions
    assert region.operator == "inpaint" and region.after < region.before
    assert 0 < region.confidence < 1
    assert edit.image[mask].mean(0) == pytest.approx(create_grass_image()[mask].mean(0), abs=10)
    assert (
        np.array_equal(edit.image[~edit.mask], photo[~edit.mask]) and edit.mask.sum() > mask.sum()
    )
    assert np.array_equal(
        recsal.Recipe.from_bytes(edit.recipe.to_bytes()).apply(photo).image, edit.image
    )


def test_inpaint_receives_limited_srgb_crop_with_protected_pixels_masked():
    photo, calls = create_grass_image(), []
    mask = draw_distractor(photo, (200, 150), 22)
    photo[140:160, 240:260] = 0, 0, 255

    def record_call(crop, crop_mask):
        calls.append((crop, crop_mask))
        return Image.fromarray(inpaint_telea(crop, crop_mask))

    operator = Inpaint(record_call, max_crop_size=96)
    edit = recsal.reduce_distraction(
        photo * np.uint16(257), mask, operator=operator, keep=(240, 140, 260, 160)
    )
    ((crop, crop_mask),) = calls
    assert (crop.dtype, crop_mask.dtype, edit.image.dtype) == (np.uint8, bool, np.uint16)
    assert crop.shape == (*crop_mask.shape, 3) and 90 < max(crop.shape) <= 96
    assert crop[~crop_mask].max(0)[[0, 2]].max() < 120


def test_inpaint_keeps_colors_outside_srgb():
    photo = np.full((120, 160, 3), (10, 240, 20), np.uint8)
    mask = draw_distractor(photo, (80, 60), 15)
    profile = bytes(pyvips.Image.profile_load("p3"))
    Image.fromarray(photo).save(file := io.BytesIO(), "PNG", icc_profile=profile)
    edited = recsal.reduce_distraction(file.getvalue(), mask, operator=Inpaint(inpaint_telea)).image
    assert edited[mask].mean(0) == pytest.approx((10, 240, 20), abs=12)


@pytest.mark.parametrize(
    ("function", "expected_message"),
    [
        (lambda crop, mask: None, "got NoneType"),
        (lambda crop, mask: crop / 255, "got float64"),
        (lambda crop, mask: crop[8:], "got uint8 of shape"),
        (lambda crop, mask: crop.transpose(2, 0, 1), r"of shape \(3,"),
    ],
)
def test_inpaint_rejects_result_with_wrong_shape_or_type(
    photo_and_mask, function, expected_message
):
    with pytest.raises(recsal.ModelError, match=f"must return a uint8 array.*{expected_message}"):
        recsal.reduce_distraction(*photo_and_mask, operator=Inpaint(function))


def test_inpaint_requires_a_callable_and_a_mask(photo_and_mask):
    with pytest.raises(TypeError, match="function must be callable"):
        Inpaint("lama")
    with pytest.raises(ValueError, match="needs a mask"):
        recsal.reduce_distraction(photo_and_mask[0], operator=Inpaint(inpaint_telea))


def test_edit_pickles_without_the_function(photo_and_mask):
    edit = recsal.reduce_distraction(
        *photo_and_mask, operator=Inpaint(lambda crop, mask: crop // 2)
    )
    assert np.array_equal(pickle.loads(pickle.dumps(edit)).image, edit.image)
