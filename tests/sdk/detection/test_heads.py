import cv2
import numpy as np
import pytest

from recsal import Point
from recsal.detection.heads import estimate_head
from recsal.image.roi import RoiArray, crop_to_bounds


@pytest.mark.parametrize(
    ("peak", "has_raised_arm"), [(Point(100, 55), True), (Point(100, 120), False)]
)
def test_estimate_head_excludes_shoulders_and_raised_arm(peak, has_raised_arm):
    mask = cv2.ellipse(np.zeros((240, 200), np.uint8), (100, 50), (15, 20), 0, 0, 360, 255, -1)
    mask[65:80, 94:106] = mask[76:230, 65:135] = 255
    if has_raised_arm:
        mask[5:80, 125:135] = 255
    head = estimate_head(crop_to_bounds(*RoiArray.from_image(mask)), peak)
    assert head == pytest.approx((85, 30, 116, 71), abs=2)
