import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=8)
SHAPES = st.tuples(st.integers(1, 120), st.integers(1, 120))


def compute_iou(first, second):
    return (first & second).sum() / (first | second).sum()


def create_image_with_square(shape):
    """Return noise with a red square at the center."""
    image = np.random.default_rng(0).integers(90, 110, (*shape, 3), np.uint8)
    y, x, radius = shape[0] // 2, shape[1] // 2, min(shape) // 8
    image[y - radius : y + radius + 1, x - radius : x + radius + 1] = 255, 0, 0
    return image
