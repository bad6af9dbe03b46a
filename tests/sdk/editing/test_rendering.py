import cv2
import numpy as np
import pytest
from PIL import Image

import recsal
from recsal.operators import Inpaint, Laplacian


def inpaint_telea(crop, mask):
    return cv2.inpaint(crop, mask.view(np.uint8), 3, cv2.INPAINT_TELEA)


@pytest.mark.parametrize("operator", ["warp", Inpaint(inpaint_telea), Laplacian()])
def test_cmyk_edit_keeps_the_black_separation(operator):
    inks = np.full((120, 160, 4), (190, 150, 170, 0), np.uint8)
    inks[50:70, 70:90, :3] = 150, 110, 130
    photo = Image.frombytes("CMYK", (160, 120), inks.tobytes())
    edited = recsal.reduce_distraction(photo, (66, 46, 94, 74), operator=operator).image
    assert not np.array_equal(edited, inks)
    assert edited[..., 3].mean(where=(edited != inks).any(2)) < 25
    if getattr(operator, "can_erase", True):
        assert np.abs(edited.astype(int) - inks[0, 0])[46:74, 66:94].mean() <= 3
