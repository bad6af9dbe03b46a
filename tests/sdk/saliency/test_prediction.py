import io
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image
from skimage import data

import recsal
from recsal.utils import parallel_map
from support.gpu_simulation import create_simulated_gpu_model
from support.images import create_grass_image, draw_distractor

SIDES = st.integers(1, 40) | st.integers(1, 500)


def test_predict_peaks_on_face():
    saliency = recsal.predict(data.astronaut())
    values = np.asarray(saliency)
    y, x = np.unravel_index(values.argmax(), values.shape)
    assert 170 < x < 280 and 70 < y < 180
    assert (values.shape, values.dtype, values.max()) == ((512, 512), np.float32, 1)
    assert list(saliency.maps) == ["kl", "cc", "sim", "nss"]
    sums = [plane.sum() for plane in (saliency.density, *saliency.ranked)]
    assert sums == pytest.approx([1] * 4, abs=1e-4)


def test_predict_is_independent_of_source_type(photo_and_mask, tmp_path):
    photo, _ = photo_and_mask
    Image.fromarray(photo).save(path := tmp_path / "фото 1.JPG", "PNG")
    sources = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), Image.open(path)]
    for source in sources:
        assert np.array_equal(recsal.predict(source).density, recsal.predict(photo).density)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    shape=st.tuples(SIDES, SIDES),
    channels=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from([np.uint8, np.uint16, np.float16, np.float32]),
)
@example((1, 1), (3,), np.uint8)
@example((16, 4000), (3,), np.uint8)
@example((5000, 1), (), np.uint8)
def test_predict_accepts_any_shape(shape, channels, dtype):
    white_level = np.iinfo(dtype).max if np.issubdtype(dtype, np.integer) else 1
    photo = (np.random.default_rng(0).random(shape + channels) * white_level).astype(dtype)
    saliency = recsal.predict(photo)
    values = np.asarray(saliency)
    assert values.shape == saliency.shape == shape and values.max() == 1 and values.min() >= 0
    assert saliency.density.sum() == pytest.approx(1, abs=1e-4)
    assert saliency.share(np.ones(shape, bool)) == pytest.approx(1)


@pytest.mark.parametrize("height", [200, 60])
def test_predict_locates_object_in_panorama(height):
    photo = create_grass_image((height, 20 * height))
    draw_distractor(photo, (14 * height, height // 2), height // 8)
    assert abs(np.asarray(recsal.predict(photo)).max(0).argmax() - 14 * height) < height / 6


@pytest.mark.parametrize("value", ["9", True, [1]])
@pytest.mark.parametrize("parameter", ["model", "max_pixels", "errors"])
def test_type_error_names_parameter(parameter, value):
    for function in [recsal.predict_many] + [recsal.predict] * (parameter != "errors"):
        with pytest.raises((TypeError, ValueError, recsal.ModelError), match=f"^{parameter} must"):
            function([], **{parameter: value})


@pytest.mark.parametrize(
    "photos", ["photo.jpg", b"\xff\xd8", np.zeros((9, 9, 3)), None, 5], ids=type
)
def test_predict_many_rejects_non_collection(photos):
    with pytest.raises(TypeError, match="photos must be a list or an iterator"):
        recsal.predict_many(photos)


def test_predict_many_returns_errors_at_their_index(photo_and_mask, tmp_path):
    Image.fromarray(photo_and_mask[0]).save(path := tmp_path / "photo.jpg")
    truncated = path.read_bytes()[:4000]
    photos = [
        photo_and_mask[0],
        tmp_path / "missing.jpg",
        create_grass_image((90, 40)),
        truncated,
        path,
    ]
    results = list(recsal.predict_many(photos, errors="return"))
    assert [type(result) for result in results[1::2]] == [recsal.PhotoError] * 2
    for result, photo in zip(results[::2], photos[::2], strict=True):
        assert np.array_equal(result.density, recsal.predict(photo).density)
    iterator = recsal.predict_many(photos)
    assert next(iterator).shape == (300, 400)
    with pytest.raises(recsal.PhotoError, match="missing"):
        next(iterator)


def test_predict_many_yields_partial_batch_before_source_error(monkeypatch):
    monkeypatch.setattr(parallel_map, "MAX_BATCH_DELAY_S", 60)
    photos = [create_grass_image(shape) for shape in [(60, 80), (80, 60), (90, 120)]]

    def read_photos():
        yield from (b"not a photo", *photos)
        raise ConnectionError("source failed")

    model = create_simulated_gpu_model()
    results = recsal.predict_many(read_photos(), model=model, errors="return")
    assert isinstance(next(results), recsal.PhotoError)
    for photo in photos:
        np.testing.assert_allclose(next(results).density, recsal.predict(photo).density, rtol=1e-4)
    with pytest.raises(ConnectionError):
        next(results)
    assert model.session.batch_sizes == [2, 1]


def test_predict_many_bounds_prefetching():
    read_counter = count()
    photos = (create_grass_image((30, 40)) for _ in read_counter)
    results = recsal.predict_many(photos, model=recsal.load_model(backend="cpu", threads=2))
    assert len(list(islice(results, 5))) == 5 and next(read_counter) <= 8
