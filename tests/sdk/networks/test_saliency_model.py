import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import recsal
from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from support.images import DISTRACTOR_BOX, create_grass_image


def predict_density(model, photo):
    return recsal.predict(photo, model=model).density


def sum_decoded_pixels(path):
    return recsal.reduce_distraction(path, np.zeros((3, 4))).image.sum()


def edit_and_encode(path):
    return recsal.reduce_distraction(path, DISTRACTOR_BOX, operator="recolor").encode("png")


def test_model_is_thread_safe_and_picklable(photo_and_mask):
    model = recsal.load_model(threads=2)
    photos = [np.roll(photo_and_mask[0], 20 * index, 1) for index in range(8)]
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(predict_density, [model] * 8, photos))
    unpickled = pickle.loads(pickle.dumps(model))
    assert np.array_equal(actual, [predict_density(unpickled, photo) for photo in photos])
    assert (unpickled.threads, model.create_worker_model().threads) == (2, 1)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_child_processes_edit_after_parent(photo_and_mask, tmp_path, start_method):
    Image.fromarray(photo_and_mask[0]).save(path := tmp_path / "photo.jpg")
    expected = edit_and_encode(path)
    with multiprocessing.get_context(start_method).Pool(2) as pool:
        assert pool.map_async(edit_and_encode, [path] * 3).get(60) == [expected] * 3
    assert edit_and_encode(path) == expected


def test_repeated_forks_decode(photo_and_mask, tmp_path):
    Image.fromarray(photo_and_mask[0]).save(path := tmp_path / "photo.jpg")
    for _ in range(10):
        expected = sum_decoded_pixels(path)
        with multiprocessing.get_context("fork").Pool(3) as pool:
            assert pool.map_async(sum_decoded_pixels, [path] * 6).get(60) == [expected] * 6


@pytest.mark.parametrize("value", [1.5, True, [], np.zeros(2)], ids=repr)
@pytest.mark.parametrize(
    "parameter", ["name", "backend", "device", "precision", "threads", "cache_dir"]
)
def test_load_model_type_error_names_parameter(parameter, value):
    with pytest.raises((TypeError, ValueError, recsal.BackendError), match=f"^{parameter} must"):
        recsal.load_model(**{parameter: value})


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [({"name": "accurate"}, "recsal-export onnx accurate"), ({"precision": "int8"}, "--int8")],
)
def test_unbuilt_model_error_names_command(tmp_path, options, expected_message):
    with pytest.raises(recsal.ModelError, match=expected_message):
        recsal.load_model(cache_dir=tmp_path, **options)


@pytest.mark.parametrize("filename", ["card.json", "predict.onnx", "weights.safetensors"])
def test_damaged_model_error_names_file(tmp_path, filename):
    directory = shutil.copytree(BUNDLED_MODELS_DIRECTORY / "fast", tmp_path / "model")
    (directory / filename).write_bytes((directory / filename).read_bytes()[:-200] + bytes(200))
    with pytest.raises(recsal.ModelError, match=filename):
        recsal.predict(create_grass_image(), model=recsal.load_model(directory))


def test_bundled_models_fit_size_budget():
    assert 1e6 < sum(path.stat().st_size for path in BUNDLED_MODELS_DIRECTORY.rglob("*.*")) <= 25e6
