import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.color import rgb2lab

from recsal import _kernels
from support import reference_kernels

GRID_TRANSFORM = (-0.4, 0.3, 0.11, 0.07)
SHAPES = [(1, 1), (7, 33), (150, 131)]
IDENTITY_COLOR_GRID = np.tile(np.eye(2, 3, dtype=np.float32), (2, 5, 5, 1, 1))


def create_uniform_array(*shape, low=0.0, high=1.0):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(np.float32)


def to_tensors(*arrays):
    return [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]


def assert_close(actual, expected, tolerance=2e-4):
    expected = expected.detach().numpy()
    np.testing.assert_allclose(actual, expected, atol=tolerance * max(np.abs(expected).max(), 1))


@pytest.mark.parametrize("shape", SHAPES)
def test_warp_matches_reference(shape):
    source, grid, gradient = (
        create_uniform_array(2, 3, 90, 120),
        create_uniform_array(2, 2, 6, 9, low=-9, high=9),
        create_uniform_array(2, 3, *shape, low=-1),
    )
    reference_source, reference_grid = to_tensors(source, grid)
    expected = reference_kernels.warp(reference_source, reference_grid, GRID_TRANSFORM, shape)
    expected.backward(torch.tensor(gradient))
    assert_close(_kernels.warp(source, grid, GRID_TRANSFORM, shape), expected)
    assert_close(
        _kernels.warp_backward(source, grid, GRID_TRANSFORM, gradient), reference_grid.grad
    )


def test_warp_copies_exactly_for_integer_displacement():
    source = create_uniform_array(1, 3, 20, 30)
    grid = np.float32([5, 2]).reshape(1, 2, 1, 1)
    assert np.array_equal(
        _kernels.warp(source, grid, GRID_TRANSFORM, (9, 9)), source[..., 2:11, 5:14]
    )


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("shape", SHAPES)
def test_recombine_matches_reference(shape, channels):
    image, bands, weights = (
        create_uniform_array(2, channels, *shape),
        create_uniform_array(2, 4, channels, *shape, low=-1),
        create_uniform_array(2, 4, 5, 8, high=2),
    )
    reference_inputs = to_tensors(image, bands, weights)
    expected = reference_kernels.recombine(*reference_inputs, GRID_TRANSFORM)
    expected.backward(torch.tensor(image - 0.5))
    assert_close(_kernels.recombine(image, bands, weights, GRID_TRANSFORM), expected)
    assert_close(
        _kernels.recombine_backward(bands, weights, GRID_TRANSFORM, image - 0.5),
        reference_inputs[2].grad,
    )
    assert np.array_equal(
        _kernels.recombine(image, bands, np.ones_like(weights), GRID_TRANSFORM), image
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_recolor_matches_reference_and_preserves_lightness(shape):
    lab, gradient = (
        _kernels.to_lab(create_uniform_array(2, 3, *shape)),
        create_uniform_array(2, 3, *shape, low=-1),
    )
    grid = IDENTITY_COLOR_GRID + create_uniform_array(
        *IDENTITY_COLOR_GRID.shape, low=-0.3, high=0.3
    )
    reference_lab, reference_grid = to_tensors(lab, grid)
    expected = reference_kernels.recolor(reference_lab, reference_grid)
    expected.backward(torch.tensor(gradient))
    result = _kernels.recolor(lab, grid)
    grad_grid, grad_lightness = _kernels.recolor_backward(lab, grid, gradient)
    assert_close(result, expected)
    assert_close(grad_grid, reference_grid.grad, 2e-3)
    assert_close(grad_lightness, reference_lab.grad[:, :1], 2e-3)
    assert np.abs(_kernels.to_lab(result) - lab)[:, 0].max() < 1e-3


def test_to_lab_matches_skimage_and_round_trips():
    srgb = create_uniform_array(2, 3, 40, 40).round(1)
    lab = _kernels.to_lab(srgb)
    np.testing.assert_allclose(lab * 100, rgb2lab(srgb, channel_axis=1), atol=0.03)
    np.testing.assert_allclose(_kernels.recolor(lab, IDENTITY_COLOR_GRID), srgb, atol=2e-4)


def run_all_kernels(image, grid, color_grid, transform, threads=1):
    bands = np.stack([image, image], 1)
    return [
        _kernels.warp(image, grid, transform, image.shape[2:], threads),
        _kernels.warp_backward(image, grid, transform, image, threads),
        _kernels.recombine(image, bands, grid, transform, threads),
        _kernels.recombine_backward(bands, grid, transform, image, threads),
        _kernels.to_lab(image, threads),
        _kernels.recolor(image, color_grid, threads),
        *_kernels.recolor_backward(image, color_grid, image, threads),
    ]


def test_kernels_are_independent_of_thread_count():
    arguments = (
        create_uniform_array(2, 3, 300, 200),
        create_uniform_array(2, 2, 9, 9),
        IDENTITY_COLOR_GRID,
        GRID_TRANSFORM,
    )
    for serial, threaded in zip(
        run_all_kernels(*arguments), run_all_kernels(*arguments, 3), strict=True
    ):
        assert np.array_equal(serial, threaded)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.tuples(*[st.integers(1, 40)] * 4), st.floats(width=32), st.tuples(*[st.floats(width=32)] * 4)
)
def test_kernels_confine_arbitrary_values_to_their_batch_item(
    dimensions, arbitrary_value, transform
):
    arrays = (
        create_uniform_array(2, 3, *dimensions[:2]),
        create_uniform_array(2, 2, *dimensions[2:]),
        IDENTITY_COLOR_GRID.copy(),
    )
    baseline = run_all_kernels(*arrays, transform)
    for array in arrays:
        array[0].flat[::3] = arbitrary_value
    for before, after in zip(baseline, run_all_kernels(*arrays, transform), strict=True):
        assert np.array_equal(before[1], after[1])


@pytest.mark.parametrize(
    ("kernel", "arguments", "parameter_name"),
    [
        (
            "warp",
            (
                create_uniform_array(1, 4, 5, 5),
                create_uniform_array(1, 2, 2, 2),
                GRID_TRANSFORM,
                (5, 5),
            ),
            "source",
        ),
        (
            "warp",
            (
                create_uniform_array(1, 3, 5, 5),
                create_uniform_array(2, 2, 2, 2),
                GRID_TRANSFORM,
                (5, 5),
            ),
            "grid",
        ),
        (
            "warp",
            (
                create_uniform_array(1, 3, 5, 5),
                create_uniform_array(1, 2, 0, 2),
                GRID_TRANSFORM,
                (5, 5),
            ),
            "grid",
        ),
        (
            "warp",
            (
                create_uniform_array(1, 3, 5, 5),
                create_uniform_array(1, 2, 2, 2),
                GRID_TRANSFORM,
                (0, 5),
            ),
            "shape",
        ),
        (
            "warp_backward",
            (
                create_uniform_array(1, 3, 5, 5),
                create_uniform_array(1, 2, 2, 2),
                GRID_TRANSFORM,
                create_uniform_array(5, 5),
            ),
            "gradient",
        ),
        (
            "recombine",
            (
                create_uniform_array(1, 1, 5, 5),
                create_uniform_array(1, 2, 1, 5, 4),
                create_uniform_array(1, 2, 2, 2),
                GRID_TRANSFORM,
            ),
            "bands",
        ),
        (
            "recombine_backward",
            (
                create_uniform_array(1, 2, 1, 5, 5),
                create_uniform_array(1, 3, 2, 2),
                GRID_TRANSFORM,
                create_uniform_array(1, 1, 5, 5),
            ),
            "weights",
        ),
        ("to_lab", (create_uniform_array(3, 5, 5),), "srgb"),
        (
            "recolor",
            (create_uniform_array(1, 3, 5, 5), create_uniform_array(1, 4, 3, 2, 3)),
            "grid",
        ),
        (
            "recolor_backward",
            (
                create_uniform_array(2, 3, 5, 5),
                IDENTITY_COLOR_GRID,
                create_uniform_array(2, 3, 5, 6),
            ),
            "gradient",
        ),
    ],
)
def test_kernels_reject_invalid_shapes(kernel, arguments, parameter_name):
    with pytest.raises(ValueError, match=f"^{parameter_name} must"):
        getattr(_kernels, kernel)(*arguments)
