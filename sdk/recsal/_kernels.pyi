"""Native kernels. Images are (N, C, H, W) float32. `*_backward` takes the output's gradient.

With `has_cuda` they also take and return CuPy arrays, and run on CuPy's current stream.
"""

import numpy as np
from numpy.typing import NDArray

_FloatArray = NDArray[np.float32]
# (x0, y0, step_x, step_y): pixel (x, y) reads a grid at node (x0 + x * step_x, y0 + y * step_y)
_GridTransform = tuple[float, float, float, float]

has_cuda: bool

def warp(
    source: _FloatArray,
    grid: _FloatArray,
    transform: _GridTransform,
    shape: tuple[int, int],
    threads: int = 1,
) -> _FloatArray:
    """Sample `source` at each pixel plus its (x, y) displacement from the (N, 2, h, w) grid."""

def warp_backward(
    source: _FloatArray,
    grid: _FloatArray,
    transform: _GridTransform,
    gradient: _FloatArray,
    threads: int = 1,
) -> _FloatArray:
    """Return the gradient with respect to `grid`."""

def recombine(
    image: _FloatArray,
    bands: _FloatArray,
    weights: _FloatArray,
    transform: _GridTransform,
    threads: int = 1,
) -> _FloatArray:
    """Scale the image's (N, K, C, H, W) bands by (N, K, h, w) grids of weights."""

def recombine_backward(
    bands: _FloatArray,
    weights: _FloatArray,
    transform: _GridTransform,
    gradient: _FloatArray,
    threads: int = 1,
) -> _FloatArray:
    """Return the gradient with respect to `weights`."""

def to_lab(srgb: _FloatArray, threads: int = 1) -> _FloatArray:
    """Convert sRGB in [0, 1] to CIE Lab divided by 100."""

def recolor(lab: _FloatArray, grid: _FloatArray, threads: int = 1) -> _FloatArray:
    """Map (a, b) through an (N, B, B, 2, 3) grid of affine maps; return sRGB with the same L."""

def recolor_backward(
    lab: _FloatArray, grid: _FloatArray, gradient: _FloatArray, threads: int = 1
) -> tuple[_FloatArray, _FloatArray]:
    """Return the gradients with respect to `grid` and to the L channel."""

def search_patches(
    features: NDArray[np.uint8],
    cell_weights: NDArray[np.uint8],
    origin: tuple[int, int, int],
    field: NDArray[np.int32],
    pixel_weights: NDArray[np.uint8],
    source_costs: NDArray[np.uint16],
    default_source: tuple[int, int],
    jump: int,
    radius: int,
    distance_costs: tuple[int, int],
    incoherence_cost: int,
    seed: int,
    threads: int = 1,
) -> NDArray[np.int32]:
    """Return the (rows, columns, 3) field of dx, dy and cost after one PatchMatch pass.

    `features` is (H, W, 4). Cell (row, column) is the 8x8 patch at (x0, y0) + stride * (column,
    row), where `origin` is (x0, y0, stride). See kernels/ops/patch_match.h for the rest.
    """

def vote_patches(
    features: NDArray[np.uint8],
    cell_weights: NDArray[np.uint8],
    origin: tuple[int, int, int],
    field: NDArray[np.int32],
    mask: NDArray[np.uint8],
    window: NDArray[np.uint8],
    guide_alpha: NDArray[np.uint8] | None,
    threads: int = 1,
) -> NDArray[np.uint8]:
    """Return `features` with each `mask` pixel replaced by the weighted mean of its sources."""

def copy_patches(
    pixels: NDArray[np.generic],
    channel_count: int,
    offsets: NDArray[np.int32],
    weights: NDArray[np.float32],
    transform: tuple[float, float, float, float],
    box: tuple[int, int, int, int],
    threads: int = 1,
) -> NDArray[np.float32]:
    """Return `box` of contiguous (H, W, bands) `pixels`, displaced by (K, h, w, 2) `offsets`.

    The K layers are blended by their (K, h, w) `weights`, which are interpolated bilinearly. The
    result is (1, channel_count, height, width), in [0, 1].
    """

def blend[Sample: np.generic](
    pixels: NDArray[Sample], edited: _FloatArray, alpha: _FloatArray
) -> NDArray[Sample]:
    """Return `edited`, in [0, 1], over contiguous (H, W, bands) `pixels`. `alpha` is (H, W)."""

def apply_lut(lut: _FloatArray, srgb: _FloatArray) -> _FloatArray:
    """Map one image through an (n, n, n, 3) `lut`, with trilinear interpolation. CPU only."""

def convert_primaries(pixels: _FloatArray, matrix: _FloatArray) -> _FloatArray:
    """Apply a 3x3 `matrix` in linear light to (H, W, 3) `pixels` with the sRGB curve. CPU only."""

def interpolate_directions(
    features: NDArray[np.float32], smoothed: NDArray[np.float32], states: NDArray[np.uint8]
) -> NDArray[np.float32]:
    """Return (H, W, 6) weighted sums of 4 features, of edge strength and of 1. CPU only.

    Edges are measured in `smoothed`.
    `states` is 0 where a pixel is known, 1 in the hole and 2 where it is ignored.
    """
