import numpy as np
import pytest
from skimage import data

import recsal
from recsal import Box
from recsal.detection.cropping import Head, locate_crop
from support.images import create_grass_image, draw_distractor


def create_saliency(peaks):
    """Return a 10x40 map for a 100x400 photo, with the given mass in each column."""
    saliency = np.full((10, 40), 1e-6, np.float32)
    for column, mass in peaks.items():
        saliency[5, column] = mass
    return saliency


@pytest.mark.parametrize("is_portrait", [False, True])
def test_suggest_crop_contains_off_center_object(is_portrait):
    photo = create_grass_image((120, 400))
    draw_distractor(photo, (350, 60), 20)
    box = recsal.suggest_crop(photo.swapaxes(0, 1) if is_portrait else photo, aspect_ratio=1)
    start, end = (box.y0, box.y1) if is_portrait else (box.x0, box.x1)
    assert box.shape == (120, 120)
    assert start <= 330 and 370 <= end <= 400


@pytest.mark.parametrize(
    ("shape", "aspect_ratio", "expected_shape"),
    [
        ((90, 120), 4 / 3, (90, 120)),
        ((90, 120), 9 / 16, (90, 51)),
        ((90, 120), np.float32(1.5), (80, 120)),
        ((90, 120), 1e-320, (90, 1)),
        ((90, 120), 1e308, (1, 120)),
        ((1, 50), 2, (1, 2)),
        ((1, 1), 3, (1, 1)),
    ],
)
def test_suggest_crop_returns_largest_box_inside_photo(shape, aspect_ratio, expected_shape):
    photo = np.zeros((*shape, 3), np.uint8)
    box = recsal.suggest_crop(photo, aspect_ratio=aspect_ratio)
    assert box.shape == photo[box.slices].shape[:2] == expected_shape


@pytest.mark.parametrize(
    ("value", "error_type"),
    [("4:5", TypeError), (True, TypeError), (0, ValueError), (float("nan"), ValueError)],
)
def test_suggest_crop_rejects_invalid_aspect_ratio(value, error_type):
    with pytest.raises(error_type, match="aspect_ratio"):
        recsal.suggest_crop(np.zeros((8, 8, 3), np.uint8), aspect_ratio=value)


def test_suggest_crop_keeps_one_whole_face_instead_of_two_halves():
    photo = create_grass_image((240, 480))
    photo[:, 100:220] = photo[:, 260:380] = data.astronaut()[:480:2, 100:340:2]
    box = recsal.suggest_crop(photo, aspect_ratio=170 / 240)
    kept_widths = [max(min(box.x1, x + 36) - max(box.x0, x), 0) for x in (142, 302)]
    assert sorted(kept_widths) == [0, 36]


def test_locate_crop_centers_single_peak():
    assert locate_crop(create_saliency({10: 1}), [], (100, 400), (100, 100)) == (55, 0, 155, 100)


def test_locate_crop_prefers_two_peaks_to_one_larger():
    box = locate_crop(create_saliency({5: 3, 25: 2, 33: 2}), [], (100, 400), (100, 100))
    assert box.x0 <= 250 and box.x1 >= 340


def test_locate_crop_gives_up_saliency_to_keep_head_whole():
    saliency, head = create_saliency({25: 9, 33: 1}), Box(230, 40, 270, 80)
    assert locate_crop(saliency, [], (100, 400), (100, 100)).x0 > head.x0
    box = locate_crop(saliency, [Head(head, 1)], (100, 400), (100, 100))
    assert box.x0 <= head.x0 and head.x1 <= box.x1


def test_locate_crop_keeps_head_that_is_wider_than_crop():
    box = locate_crop(
        create_saliency({20: 1}), [Head(Box(140, 0, 270, 100), 1)], (100, 400), (100, 100)
    )
    assert box == (155, 0, 255, 100)
