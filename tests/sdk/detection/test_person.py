import numpy as np
import pytest
from skimage import data

import recsal
from recsal.detection.person import contains_person
from recsal.image.roi import Roi, RoiArray


@pytest.mark.parametrize(
    ("load_photo", "box", "expected"),
    [
        (data.astronaut, recsal.Box(180, 70, 270, 180), True),
        (data.astronaut, recsal.Box(20, 20, 360, 512), True),
        (data.coffee, recsal.Box(170, 20, 410, 300), False),
        (data.rocket, recsal.Box(300, 120, 345, 410), False),
    ],
)
def test_contains_person_classifies_mask(load_photo, box, expected):
    photo = load_photo()
    mask = RoiArray(np.full(box.shape, 255, np.uint8), Roi(box, photo.shape[:2]))
    assert contains_person(photo, mask, recsal.load_model(backend="cpu")) == expected
