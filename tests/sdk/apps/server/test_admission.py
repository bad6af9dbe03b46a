import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import recsal
from support.gpu_simulation import TIMEOUT_S, wait_until

from .helpers import LEFT_BOX, encode_file, post_form, read_metric, start_server

MAX_UPLOAD_BYTES = 3_000_000


@pytest.fixture(scope="module")
def client():
    model = recsal.load_model(backend="cpu")
    model.threads = 1  # one worker, without changing the process-wide thread counts
    limits = {"max_upload_bytes": MAX_UPLOAD_BYTES, "max_pixels": 600_000, "max_requests": 2}
    with start_server(model, **limits) as client:
        yield client


@contextmanager
def send_edit_request(client, photo, output="image", omitted_byte_count=0):
    """Send a request on a connection that closes when the context ends."""
    fields = {"box": LEFT_BOX, "output": output}
    request = client.build_request("POST", "/v1/reduce", files={"photo": photo}, data=fields)
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    data = f"POST /v1/reduce HTTP/1.1\r\n{header_lines}\r\n".encode() + request.read()
    with socket.create_connection(("127.0.0.1", client.base_url.port), TIMEOUT_S) as connection:
        connection.sendall(data[: len(data) - omitted_byte_count])
        yield connection


def wait_for_active_count(client, expected):
    wait_until(lambda: read_metric(client, "recsal_active_requests") == expected)


def test_upload_limit_applies_to_declared_and_chunked_bodies(client):
    request = client.build_request("POST", "/v1/predict", files={"photo": bytes(MAX_UPLOAD_BYTES)})
    headers = {"content-type": request.headers["content-type"]}
    for content in (request.read(), iter([request.read()])):
        response = client.post("/v1/predict", content=content, headers=headers)
        assert response.status_code == 413 and "max_upload_bytes=3,000,000" in response.text


def test_pixel_limit_applies_to_photos_and_masks(client, photo):
    large_image = encode_file(np.zeros((1000, 1600), np.uint8))
    for endpoint in ("predict", "find", "reduce", "preview"):
        response = post_form(client, endpoint, photo=large_image)
        assert response.status_code == 413 and "max_pixels=600,000" in response.text
    assert post_form(client, "reduce", photo=photo, mask=large_image).status_code == 413


def test_large_upload_stays_in_memory(client, monkeypatch):
    opened_files = []
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: opened_files.append(1))
    photo = encode_file(np.random.default_rng(0).integers(0, 256, (700, 800, 3), np.uint8))
    assert len(photo) > 1 << 20
    response = post_form(client, "predict", photo=photo)
    assert response.status_code == 200 and not opened_files
    assert response.headers["cache-control"] == "no-store"


def test_full_queue_rejects_and_recovers(client, photo, edit_gate):
    fields = {"photo": photo, "box": LEFT_BOX, "operator": "laplacian"}
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(post_form, client, "reduce", **fields) for _ in range(2)]
        wait_for_active_count(client, 2)
        response = post_form(client, "predict", photo=photo)
        assert response.status_code == 503 and "max_requests=2" in response.text
        assert response.headers["retry-after"] == "1"
        assert client.get("/health").json()["max_requests"] == 2
        edit_gate.release.set()
    assert [future.result().status_code for future in futures] == [200, 200]
    assert post_form(client, "predict", photo=photo).status_code == 200
    assert read_metric(client, "recsal_requests_total", endpoint="/v1/predict", status="503") == 1


@pytest.mark.parametrize("output", ["image", "events"])
def test_disconnection_cancels_running_and_queued_edits(client, photo, edit_gate, output):
    initial_count = read_metric(client, "recsal_requests_total", status="499")
    with send_edit_request(client, photo, output):
        wait_until(lambda: edit_gate.paused_count)
        assert post_form(client, "predict", photo=photo).status_code == 200  # its own pool
        wait_for_active_count(client, 1)
        with send_edit_request(client, photo, output):
            wait_for_active_count(client, 2)
        wait_for_active_count(client, 1)
    wait_for_active_count(client, 0)
    assert post_form(client, "preview", photo=photo).status_code == 200  # the worker is free
    assert (edit_gate.paused_count, edit_gate.cancelled_count) == (1, 1)
    assert read_metric(client, "recsal_requests_total", status="499") == initial_count + 2


def test_stalled_upload_times_out(photo):
    with (
        start_server(upload_timeout_s=0.05) as client,
        send_edit_request(client, photo, omitted_byte_count=100) as connection,
    ):
        response = connection.makefile("rb").read()
        assert response.startswith(b"HTTP/1.1 408") and b"stalled" in response
        wait_for_active_count(client, 0)
