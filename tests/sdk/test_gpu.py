"""Tests on a real GPU. A test is skipped, with the reason, if its backend is unavailable."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from skimage import data

import recsal
from kernels.test_kernels import (
    GRID_TRANSFORM,
    IDENTITY_COLOR_GRID,
    create_uniform_array,
    run_all_kernels,
)
from recsal import _kernels
from recsal.backends.config import has_driver
from recsal.backends.device import get_gpu_unavailable_reason
from recsal.backends.graph import compute_max_relative_error
from recsal.evaluation.metrics import cc
from recsal.operators import Laplacian
from recsal.operators.warp.search import VOTE_WINDOW
from recsal.photo import read_photo
from support.images import create_grass_image
from support.jpeg_files import create_color_jpegs
from support.patch_problems import ORIGIN, create_patch_problem, search_field

pytestmark = pytest.mark.skipif(not has_driver(), reason="no NVIDIA driver")
load_cached_model = cache(recsal.load_model)


def load_model_or_skip(backend):
    try:
        return load_cached_model(backend=backend)
    except recsal.BackendError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["torch", "tensorrt", "cuda"])
def model(request):
    return load_model_or_skip(request.param)


@pytest.fixture
def cupy():
    if reason := get_gpu_unavailable_reason():
        pytest.skip(reason)
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("shape", [(1, 1), (7, 33), (150, 131), (540, 960)])
def test_kernels_match_cpu_and_are_deterministic(cupy, shape):
    color_grid = IDENTITY_COLOR_GRID + create_uniform_array(
        *IDENTITY_COLOR_GRID.shape, low=-0.1, high=0.1
    )
    lab_image = _kernels.to_lab(create_uniform_array(2, 3, *shape, low=0.2, high=0.8))
    arrays = lab_image, create_uniform_array(2, 2, 9, 12, low=-3, high=3), color_grid
    with cupy.cuda.Stream(non_blocking=True):
        first, second = (
            [x.get() for x in run_all_kernels(*map(cupy.asarray, arrays), GRID_TRANSFORM)]
            for _ in range(2)
        )
    for actual, repeated, expected in zip(
        first, second, run_all_kernels(*arrays, GRID_TRANSFORM), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * max(np.abs(expected).max(), 1))
        assert np.array_equal(actual, repeated)


def test_kernels_reject_shapes_and_isolate_extreme_values(cupy):
    with pytest.raises(ValueError, match="srgb must"):
        _kernels.to_lab(cupy.zeros((1, 4, 5, 5)))
    for extreme_value in (np.nan, np.inf, -1e30):
        arrays = [
            cupy.asarray(x)
            for x in (
                create_uniform_array(2, 3, 37, 45),
                create_uniform_array(2, 2, 4, 5),
                IDENTITY_COLOR_GRID,
            )
        ]
        baseline_outputs = run_all_kernels(*arrays, GRID_TRANSFORM)
        for array in arrays:
            array[0].reshape(-1)[::3] = extreme_value
        for before, after in zip(
            baseline_outputs, run_all_kernels(*arrays, GRID_TRANSFORM), strict=True
        ):
            assert np.array_equal(before[1].get(), after[1].get())


def test_patch_kernels_match_cpu(cupy):
    features, cell_weights = create_patch_problem()
    field = search_field(features, cell_weights, pass_count=3)
    assert np.array_equal(search_field(features, cell_weights, 3, 1, cupy.asarray).get(), field)
    arrays = features, cell_weights, field, np.ones(features.shape[:2], np.uint8), VOTE_WINDOW
    expected, actual = (
        _kernels.vote_patches(*x[:2], ORIGIN, *x[2:], None)
        for x in (arrays, [cupy.asarray(array) for array in arrays])
    )
    assert np.array_equal(actual.get(), expected)


@pytest.mark.parametrize("operator", ["warp", "recolor", "conv", "laplacian"])
@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_rendering_matches_cpu(model, cupy, photo_and_mask, operator, dtype, white):
    photo, mask = photo_and_mask
    recipe = recsal.reduce_distraction(photo, mask, operator=operator, model=model).recipe
    enlarged = (photo.repeat(3, 0).repeat(3, 1) * (white / 255)).astype(dtype)
    host_recipe = recsal.Recipe.from_bytes(recipe.to_bytes())
    actual, expected = (x.apply(enlarged).image / white for x in (recipe, host_recipe))
    np.testing.assert_allclose(actual, expected, atol=1.01 / 255 if white == 255 else 1e-3)


def test_graphs_are_within_error_limits(model):
    cpu_session = recsal.load_model(backend="cpu").session
    for name, spec in cpu_session.specs.items():
        inputs = spec.create_inputs()
        error = compute_max_relative_error(
            model.session[name](**inputs), cpu_session[name](**inputs)
        )
        assert error <= spec.get_error_limit(model.precision), name


def test_predict_many_matches_cpu(model):
    photos = [data.coffee(), data.astronaut(), np.tile(data.chelsea(), (1, 9, 1))] * 30
    for actual, photo in zip(recsal.predict_many(photos, model=model), photos, strict=True):
        assert cc(actual.density, recsal.predict(photo).density) > 0.999


def test_jpeg_decoder_matches_cpu(model):
    pytest.importorskip("torchcodec")
    files = create_color_jpegs()
    requests = [(x, model.card.get_input_shape(x.shape)) for x in map(read_photo, files)]
    previews = model.session.get_jpeg_decoder().create_previews(requests)
    for actual, (photo, shape) in zip(previews, requests, strict=True):
        assert np.abs(actual.astype(int) - photo.create_preview(shape)).mean() < 1.5
    expected = [recsal.predict(file).density for file in files] * 20
    *results, error = recsal.predict_many(
        [*files * 20, files[0][:9000]], model=model, errors="return"
    )
    with ThreadPoolExecutor(8) as pool:
        results += pool.map(lambda file: recsal.predict(file, model=model), files * 20)
    assert isinstance(error, recsal.PhotoError)
    assert min(cc(x.density, y) for x, y in zip(results, expected * 2, strict=True)) > 0.995


def test_concurrent_batches_keep_their_order(model):
    cpu_model, side = recsal.load_model(backend="cpu"), 64
    column = data.astronaut()[:, 200 : 200 + side]
    photos = np.stack([column[top : top + side] for top in range(300)])
    batches = [photos[:size] for size in (1, 3, 64, 65, 300, 9)] * 3
    with ThreadPoolExecutor(4) as pool:
        for actual, batch in zip(pool.map(model.predict_maps, batches), batches, strict=True):
            assert compute_max_relative_error(actual, cpu_model.predict_maps(batch)) < 0.03


@pytest.mark.parametrize("operator", ["warp", "recolor", "conv", Laplacian(recolor=True), "auto"])
def test_edit_matches_cpu_and_is_deterministic(model, cupy, photo_and_mask, operator):
    photo, mask = photo_and_mask
    actual, repeated, expected = (
        recsal.reduce_distraction(photo, mask, operator=operator, model=x)
        for x in (model, model, None)
    )
    assert actual.regions[0].after == pytest.approx(expected.regions[0].after, rel=0.2, abs=0.005)
    assert np.array_equal(actual.image, repeated.image)
    is_unmasked = actual.mask == 0
    assert np.array_equal(actual.image[is_unmasked], photo[is_unmasked])


def test_reduce_many_matches_single_edit(model, cupy, photo_and_mask):
    expected = recsal.reduce_distraction(*photo_and_mask, operator="recolor", model=model).regions[
        0
    ]
    for edit in recsal.reduce_many([photo_and_mask] * 12, operator="recolor", model=model):
        assert edit.regions[0].after == pytest.approx(expected.after, rel=0.1)


def test_tensor_results_stay_on_device():
    model, torch = load_model_or_skip("torch"), pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()), torch.inference_mode():
        photo = torch.from_numpy(data.coffee()).cuda().permute(2, 0, 1) / 255
        results = [
            recsal.predict(photo, model=model),
            *recsal.predict_many([photo] * 3, model=model),
        ]
        for saliency in results:
            assert saliency.density.is_cuda
            assert cc(np.asarray(saliency), np.asarray(recsal.predict(data.coffee()))) > 0.998
        assert recsal.reduce_distraction(photo, (300, 200, 400, 330), model=model).image.is_cuda


def test_auto_backend_selects_gpu():
    load_model_or_skip("torch")
    model = recsal.load_model()
    assert model.backend != "cpu"
    assert recsal.predict(create_grass_image(), model=model).shape == (300, 400)
