import cv2
import numpy as np
from skimage import data

import recsal

DISTRACTOR_BOX = recsal.Box(66, 166, 115, 215)


def create_grass_image(shape=(300, 400)):
    """Return a tinted photo of grass, which has no salient region."""
    grass = np.tile(data.grass(), (shape[0] // 512 + 1, shape[1] // 512 + 1))
    return (grass[: shape[0], : shape[1], None] * [0.2, 0.3, 0.12] + [40, 80, 30]).astype(np.uint8)


def draw_distractor(photo, center, radius):
    """Draw a red disc with a white band on `photo`, and return its mask."""
    x, y = center
    cv2.circle(photo, center, radius, (235, 30, 25), -1)
    cv2.line(photo, (x - radius // 2, y), (x + radius // 2, y), (255, 255, 255), radius // 4 + 1)
    return cv2.circle(np.zeros(photo.shape[:2], np.uint8), center, radius + 2, 1, -1) > 0
