"""Photos and masks of any size, for timing. No constant was tuned on them."""

import cv2
import numpy as np
from skimage import data

from recsal.array_types import CoverageMask, RgbImage

PHOTO_SIZES = {"0.3 MP": (640, 480), "12 MP": (4000, 3000), "48 MP": (8000, 6000)}


def create_photo(width: int, height: int) -> RgbImage:
    resized = cv2.resize(data.coffee(), (width, height), interpolation=cv2.INTER_CUBIC)
    return cv2.add(resized, np.random.default_rng(0).integers(0, 6, resized.shape, np.uint8))


def create_disc_mask(
    shape: tuple[int, ...], area_fraction: float, disc_count: int = 1
) -> CoverageMask:
    """Return one disc over the photo's spoon, or up to 20 discs on a 5x4 grid."""
    height, width = shape[:2]
    centers = [((index % 5 + 0.5) / 5, (index // 5 + 0.5) / 4) for index in range(disc_count)]
    radius = np.sqrt(area_fraction * height * width / disc_count / np.pi)
    mask = np.zeros((height, width), np.uint8)
    for x, y in centers if disc_count > 1 else [(0.6, 0.68 - 0.4 * area_fraction)]:
        cv2.circle(mask, (round(x * width), round(y * height)), round(radius), 255, -1)
    return mask


def create_wire_mask(shape: tuple[int, ...]) -> CoverageMask:
    """Return a thin line across the whole photo."""
    height, width = shape[:2]
    mask = np.zeros((height, width), np.uint8)
    return cv2.line(mask, (0, height // 8), (width, height // 2), 255, max(width // 400, 3))


def encode_jpeg(photo: RgbImage) -> bytes:
    return cv2.imencode(".jpg", photo[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
