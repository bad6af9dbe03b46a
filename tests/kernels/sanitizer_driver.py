"""Run by test_sanitizers.py under ASan and UBSan. The argument is the build directory."""

import sys

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

sys.path.insert(0, sys.argv[1])
import _kernels

ARBITRARY_FLOATS = st.floats(width=32)
ARBITRARY_INTEGERS = st.integers(-(2**31), 2**31 - 1)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.tuples(*[st.integers(1, 70)] * 6),
    st.integers(1, 4),
    ARBITRARY_FLOATS,
    st.tuples(*[ARBITRARY_FLOATS] * 4),
)
def run_differentiable_kernels(dimensions, count, arbitrary_value, transform):
    def create_array(*shape):
        array = np.random.default_rng(shape).uniform(-1, 2, shape).astype(np.float32)
        array.flat[:: count + 1] = arbitrary_value
        return array

    image, source = create_array(2, 3, *dimensions[:2]), create_array(2, 3, *dimensions[2:4])
    flow, weights = create_array(2, 2, *dimensions[4:]), create_array(2, count, *dimensions[4:])
    bands, color_grid = (
        create_array(2, count, 3, *dimensions[:2]),
        create_array(2, count, count, 2, 3),
    )
    assert _kernels.warp(source, flow, transform, dimensions[:2], count).shape == image.shape
    assert _kernels.warp_backward(source, flow, transform, image, count).shape == flow.shape
    assert _kernels.recombine(image, bands, weights, transform, count).shape == image.shape
    assert _kernels.recombine_backward(bands, weights, transform, image).shape == weights.shape
    assert _kernels.recolor(_kernels.to_lab(image), color_grid, count).shape == image.shape
    assert _kernels.recolor_backward(image, color_grid, image, count)[0].shape == color_grid.shape


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.tuples(*[st.integers(8, 24)] * 2),
    st.integers(1, 8),
    ARBITRARY_INTEGERS,
    st.tuples(*[ARBITRARY_FLOATS] * 4),
)
def run_patch_kernels(shape, stride, arbitrary_offset, transform):
    rng = np.random.default_rng(shape)
    features, smoothed = rng.integers(0, 256, (2, *shape, 4), np.uint8)
    pixel_weights = rng.integers(0, 256, shape, np.uint8)
    grid_shape = [(side - 8) // stride + 1 for side in shape]
    field = rng.integers(-9, 9, (*grid_shape, 3), np.int32)
    field.flat[::4] = arbitrary_offset
    level = features, rng.integers(0, 256, grid_shape, np.uint8), (0, 0, stride), field
    source_costs = rng.choice(np.uint16([0, 65534, 65535]), shape)
    options = (arbitrary_offset, 0), 65535, 65535, (65535, 65535), 65535, 2**32 - 1
    assert (
        _kernels.search_patches(*level, pixel_weights, source_costs, *options).shape == field.shape
    )
    assert (
        _kernels.vote_patches(*level, pixel_weights, np.full(8, 255, np.uint8), pixel_weights).shape
        == smoothed.shape
    )
    weights, box = rng.random((1, *grid_shape), np.float32), (0, 0, *shape[::-1])
    copied = _kernels.copy_patches(features, 3, field[None, ..., :2], weights, transform, box)
    assert copied.shape == (1, 3, *shape)
    copied.flat[::5] = transform[0]
    assert _kernels.blend(features, copied, copied[0, 0]).shape == features.shape
    assert (
        _kernels.apply_lut(np.ones((stride,) * 3 + (3,), np.float32), copied).shape == copied.shape
    )
    assert _kernels.interpolate_directions(features, smoothed, pixel_weights % 3).shape == (
        *shape,
        6,
    )


run_differentiable_kernels()
run_patch_kernels()
