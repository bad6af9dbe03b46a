import numpy as np
import pytest

from recsal import _kernels
from support.patch_problems import ORIGIN, create_patch_problem, search_field


def test_search_finds_the_known_offset():
    features, cell_weights = create_patch_problem()
    field = search_field(features, cell_weights, pass_count=25)
    assert (field == (70, 9, 0)).all()


def test_search_cost_is_the_rms_difference():
    features, cell_weights = create_patch_problem()
    dx, dy, cost = search_field(features, cell_weights, pass_count=1)[0, 0]
    x, y = ORIGIN[:2]
    difference = features[y : y + 8, x : x + 8].astype(int) - features[y + dy :, x + dx :][:8, :8]
    assert cost == pytest.approx(16 * np.sqrt(np.square(difference).mean()), abs=1.5)


def test_search_is_independent_of_thread_count():
    serial, threaded = (
        search_field(*create_patch_problem(), pass_count=2, threads=n) for n in (1, 4)
    )
    assert np.array_equal(serial, threaded)


def test_vote_matches_reference():
    features, cell_weights = create_patch_problem()
    field = search_field(features, cell_weights, pass_count=1)
    window = np.uint8([1, 4, 9, 15, 15, 9, 4, 1])
    sums, totals = np.zeros(features.shape), np.zeros((*features.shape[:2], 1))
    for (row, column), cell_weight in np.ndenumerate(cell_weights):
        x, y, (dx, dy, _) = ORIGIN[0] + column, ORIGIN[1] + row, field[row, column]
        weights = np.outer(window, window)[..., None] * float(cell_weight)
        sums[y : y + 8, x : x + 8] += weights * features[y + dy :, x + dx :][:8, :8]
        totals[y : y + 8, x : x + 8] += weights
    expected = np.where(totals > 0, sums / np.maximum(totals, 1), features)
    mask = np.ones(features.shape[:2], np.uint8)
    actual = _kernels.vote_patches(features, cell_weights, ORIGIN, field, mask, window, None, 3)
    np.testing.assert_allclose(actual, expected, atol=0.5)


@pytest.mark.parametrize(
    ("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float32", 1), ("float64", 1)]
)
def test_copy_blends_layers_of_whole_pixels(dtype, white):
    pixels = (np.random.default_rng(0).random((20, 30, 4)) * white).astype(dtype)
    offsets, weights = (
        np.int32([[5, 2], [-1, 0]]).reshape(2, 1, 1, 2),
        np.float32([3, 1]).reshape(2, 1, 1),
    )
    actual = _kernels.copy_patches(pixels, 3, offsets, weights, (0, 0, 1, 1), (2, 3, 12, 9))
    expected = (0.75 * pixels[5:11, 7:17, :3] + 0.25 * pixels[3:9, 1:11, :3]) / white
    np.testing.assert_allclose(actual[0].transpose(1, 2, 0), expected, atol=1e-6)


def test_kernels_reject_cells_and_boxes_outside_the_image():
    features, cell_weights = create_patch_problem()
    field = np.zeros((*cell_weights.shape, 3), np.int32)
    with pytest.raises(ValueError, match=r"^origin must"):
        _kernels.vote_patches(
            features, cell_weights, (0, 0, 4), field, features[..., 0], np.ones(8, np.uint8), None
        )
    with pytest.raises(ValueError, match=r"^box must"):
        _kernels.copy_patches(
            features, 3, field[None, ..., :2], cell_weights[None], (0, 0, 1, 1), (0, 0, 999, 9)
        )
