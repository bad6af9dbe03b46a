import cv2
import numpy as np
import pytest
from hypothesis import example, given
from skimage import data

import recsal
from support.images import create_grass_image, draw_distractor

from .helpers import PROPERTY_SETTINGS, SHAPES, compute_iou, create_image_with_square


@pytest.mark.parametrize("scale", [1, 6])
def test_select_segments_object_at_point_or_in_box(photo_and_mask, scale):
    photo, expected = (
        cv2.resize(array.view("u1"), None, fx=scale, fy=scale) for array in photo_and_mask
    )
    for where in (recsal.Point(95, 180), recsal.Box(55, 160, 125, 230)):
        selected = recsal.select(photo, type(where)(*np.multiply(where, scale)))
        assert selected.dtype == bool and compute_iou(selected, expected > 0) > 0.75


@PROPERTY_SETTINGS
@given(SHAPES)
@example((50, 71))
@example((2, 900))
def test_select_accepts_any_shape(shape):
    photo, (height, width) = create_image_with_square(shape), shape
    box = recsal.Box(width // 4, height // 4, width - width // 4, height - height // 4)
    for where in (recsal.Point(width // 2, height // 2), box):
        try:
            selected = recsal.select(photo, where)
        except recsal.MaskError as error:
            assert min(shape) < 16 and "no object" in str(error)
        else:
            assert selected.shape == shape
            assert selected[height // 2, width // 2] or min(shape) < 16  # a square of 1 to 3 px


def test_select_rejects_point_without_object():
    with pytest.raises(recsal.MaskError, match="outside"):
        recsal.select(create_grass_image(), recsal.Point(400, 5))
    with pytest.raises(recsal.MaskError, match=r"exclude.*outside"):
        recsal.select(create_grass_image(), (5, 5), exclude=[recsal.Point(5, -1)])
    with pytest.raises(recsal.MaskError, match="no object"):
        recsal.select(np.zeros((90, 90), np.uint8), recsal.Point(40, 40))


@pytest.mark.parametrize(
    "where", [None, 5, "12", "1234", (1, 2, 3), ("1", "2"), (1, None), (np.nan, 1), ((1, 2), 3), []]
)
def test_select_names_invalid_where(where):
    with pytest.raises(recsal.MaskError, match="where must be a Point"):
        recsal.select(create_grass_image((8, 8)), where)


@pytest.mark.parametrize("exclude", [None, 5, [(1, 2, 3, 4)], recsal.Box(1, 2, 3, 4)])
def test_select_names_invalid_exclude(exclude):
    with pytest.raises(recsal.MaskError, match="exclude must be"):
        recsal.select(create_grass_image((8, 8)), (4, 4), exclude=exclude)


def test_select_click_on_clothing_selects_whole_person():
    selected = recsal.select(data.astronaut(), recsal.Point(200, 330))
    assert selected[90:160, 195:255].all() and not selected[20:200, 380:].any()


def test_select_unites_points_and_boxes():
    photo = create_grass_image()
    expected = draw_distractor(photo, (90, 90), 30) | draw_distractor(photo, (300, 200), 30)
    draw_distractor(photo, (300, 70), 30)
    selected = recsal.select(photo, [recsal.Point(90, 75), recsal.Box(265, 165, 335, 235)])
    assert compute_iou(selected, expected) > 0.8


@pytest.mark.parametrize("where", [recsal.Point(170, 150), recsal.Box(135, 115, 265, 185)])
def test_select_removes_excluded_part(where):
    photo = create_grass_image()
    photo[120:180, 140:200], photo[120:180, 200:260] = (230, 30, 30), (230, 130, 30)
    selected = recsal.select(photo, where, exclude=[recsal.Point(230, 150)])
    assert selected[125:175, 145:195].mean() > 0.9 and selected[120:180, 210:260].mean() < 0.4
    assert not selected[150, 230]


def test_select_does_not_exceed_box():
    box = recsal.Box(150, 20, 300, 120)
    selected = recsal.select(data.astronaut(), box)
    assert selected.sum() == selected[box.slices].sum() > 0


def test_select_names_invalid_model():
    with pytest.raises(recsal.ModelError, match="model"):
        recsal.select(create_grass_image((8, 8)), (4, 4), model="fast")
