from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import recsal
from support.gpu_simulation import create_simulated_gpu_model, wait_until

from .helpers import LEFT_CENTER, RIGHT_BOX, decode_file, encode_file, post_form, start_server


def test_predict_matches_sdk(client, photo):
    expected = recsal.predict(photo)
    body = post_form(client, "predict", photo=photo).json()
    assert (body["height"], body["width"]) == expected.shape
    np.testing.assert_allclose(body["density"], expected.density, rtol=1e-4)
    levels = decode_file(post_form(client, "predict", photo=photo, output="map").content)
    np.testing.assert_allclose(levels, 255 * np.asarray(expected), atol=1)
    overlay = decode_file(post_form(client, "predict", photo=photo, output="overlay").content)
    assert np.abs(overlay - np.asarray(expected.overlay(), float)).mean() < 3


def test_predict_requests_share_gpu_batches(photo):
    model, request_count = create_simulated_gpu_model(), 4
    session, batcher = model.session, model.session.get_batched_graph("predict.onnx").batcher
    with start_server(model) as client, ThreadPoolExecutor(request_count) as pool:
        session.batch_sizes.clear()
        session.before_run = lambda: (
            session.batch_sizes or wait_until(lambda: batcher.pending_count == request_count)
        )
        responses = pool.map(lambda _: post_form(client, "predict", photo=photo), range(4))
        assert [response.status_code for response in responses] == [200] * request_count
    assert len(session.batch_sizes) <= 2 and sum(session.batch_sizes) == request_count


def test_select_matches_sdk(client, photo):
    fields = {"point": "{},{}".format(*LEFT_CENTER), "box": RIGHT_BOX, "exclude": "250,86"}
    response = post_form(client, "select", photo=photo, **fields)
    prompts = [recsal.Point(*LEFT_CENTER), recsal.Box(*map(int, RIGHT_BOX.split(",")))]
    expected = recsal.select(photo, prompts, exclude=[recsal.Point(250, 86)])
    assert np.array_equal(decode_file(response.content), expected * 255)
    assert not np.array_equal(expected, recsal.select(photo, prompts))


def test_find_matches_sdk(client, photo_and_mask):
    photo = encode_file(photo_and_mask[0])
    expected = recsal.find_distractions(photo)[0]
    (actual,) = post_form(client, "find", photo=photo, top=1).json()["regions"]
    assert (actual["box"], actual["label"]) == (list(expected.box), expected.label)
    assert actual["attention"] == pytest.approx(expected.before)
    assert actual["confidence"] == pytest.approx(expected.confidence)
    mask = decode_file(b64decode(actual["mask"]))
    assert np.array_equal(mask > 0, expected.mask[expected.box.slices])
    assert post_form(client, "find", photo=photo, keep_box="0,0,400,300").json()["regions"] == []


@pytest.mark.parametrize("aspect_ratio", ["4:5", "0.8"])
def test_crop_matches_sdk(client, photo, aspect_ratio):
    body = post_form(client, "crop", photo=photo, aspect_ratio=aspect_ratio).json()
    assert body["box"] == list(recsal.suggest_crop(photo, aspect_ratio=0.8))
