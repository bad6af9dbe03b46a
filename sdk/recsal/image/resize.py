"""Image resizing by repeated halving."""

from collections.abc import Iterator

import cv2

from recsal.array_types import Pixels
from recsal.image.geometry import Shape
from recsal.utils.fork_safety import block_fork

MAX_SINGLE_STEP_RATIO = 1.5  # of a side to its target: a larger step would alias


@block_fork()  # OpenCV's thread pool has a lock too
def resize(pixels: Pixels, shape: Shape) -> Pixels:
    """Resize by repeated halving, which filters like an area resize and is several times faster."""
    for height, width in iterate_resize_steps(pixels.shape, shape):
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)
    return pixels


def iterate_resize_steps(shape: tuple[int, ...], target: Shape) -> Iterator[Shape]:
    while shape[:2] != target:
        yield (
            shape := (
                _compute_next_side(shape[0], target[0]),
                _compute_next_side(shape[1], target[1]),
            )
        )


def _compute_next_side(side: int, target: int) -> int:
    if side > 4 * target:
        return side // 2
    # The uneven step blurs or aliases, so it comes before the last halving.
    return 2 * target if side > MAX_SINGLE_STEP_RATIO * target and side != 2 * target else target
