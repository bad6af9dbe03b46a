"""The eight EXIF orientations, applied to pixels and to coordinates."""

import cv2

from recsal.array_types import Pixels

# Whether to transpose, then whether to mirror the x axis and the y axis.
EXIF_ORIENTATION_TRANSFORMS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
OPENCV_FLIP_CODES = {(True, False): 1, (False, True): 0, (True, True): -1}


def normalize_orientation(value: int | None) -> int:
    """Return 1, as viewers assume, for a missing or invalid orientation."""
    return value if value is not None and value in EXIF_ORIENTATION_TRANSFORMS else 1


def orient_pixels(pixels: Pixels, orientation: int) -> Pixels:
    transposes, mirrors_x, mirrors_y = EXIF_ORIENTATION_TRANSFORMS[orientation]
    if transposes:
        pixels = cv2.transpose(pixels)
    flip_code = OPENCV_FLIP_CODES.get((mirrors_x, mirrors_y))
    return pixels if flip_code is None else cv2.flip(pixels, flip_code)


def orient_pair[T](pair: tuple[T, T], orientation: int) -> tuple[T, T]:
    """Return a pair of per-axis values, such as a size, swapped if `orientation` transposes."""
    return (pair[1], pair[0]) if EXIF_ORIENTATION_TRANSFORMS[orientation][0] else pair


def orient_point(
    point: tuple[float, float], orientation: int, upright_size: tuple[float, float] = (1, 1)
) -> tuple[float, float]:
    """Map (x, y) from the stored image to the upright one, whose (width, height) is given."""
    _, mirrors_x, mirrors_y = EXIF_ORIENTATION_TRANSFORMS[orientation]
    x, y = orient_pair(point, orientation)
    return upright_size[0] - x if mirrors_x else x, upright_size[1] - y if mirrors_y else y
