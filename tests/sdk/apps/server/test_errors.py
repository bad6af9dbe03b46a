import shutil

import pytest

import recsal
from recsal.networks.model_registry import SEGMENTERS

from .helpers import LEFT_BOX, post_form, start_server


@pytest.mark.parametrize(
    ("endpoint", "fields", "expected_message"),
    [
        ("predict", {"photo": b"not an image"}, "it is not a JPEG"),
        ("predict", {"photo": [], "output": "map"}, "photo: Field required"),
        ("predict", {"model": "accurate"}, "model: Extra inputs are not permitted"),
        ("select", {}, "point or box"),
        ("select", {"point": "900,900"}, "outside"),
        ("reduce", {"box": "1,2,3"}, "got '1,2,3'"),
        ("reduce", {"box": "0,0,320,200", "output": "events"}, "covers the whole photo"),
        ("reduce", {"box": LEFT_BOX, "strength": "nan"}, "strength"),
        ("reduce", {"box": LEFT_BOX, "target": 2}, "must be below 1"),
        ("reduce", {"box": LEFT_BOX, "margin": 5000}, "margin must be"),
        ("reduce", {"operator": "warp"}, "needs a mask"),
        ("reduce", {"operator": "gan"}, "got 'gan'"),
        ("reduce", {"mask": b""}, "cannot read mask"),
        ("crop", {"aspect_ratio": "4:0"}, "must be positive"),
        ("emphasize", {}, "needs a mask"),
        ("apply", {}, "recipe: Field required"),
        ("apply", {"recipe": b"not a recipe"}, "the recipe is damaged"),
        ("apply", {"recipe": b"x", "strength": [1, 1]}, "one strength for each"),
    ],
)
def test_invalid_field_names_cause(client, photo, endpoint, fields, expected_message):
    response = post_form(client, endpoint, **{"photo": photo} | fields)
    assert response.status_code == 422 and expected_message in response.json()["detail"]


@pytest.mark.parametrize("field_name", ["photo", "mask", "keep", "previous_recipe"])
def test_file_field_rejects_path(client, photo, tmp_path, field_name):
    (path := tmp_path / "photo.png").write_bytes(photo)
    response = post_form(client, "reduce", **{"photo": photo, field_name: path})
    assert response.status_code == 422
    assert response.json()["detail"].startswith(f"{field_name}: expected a file upload")


def test_malformed_body_names_cause(client, photo):
    response = client.post("/v1/predict", content=photo, headers={"content-type": "image/png"})
    assert response.status_code == 422 and "multipart/form-data" in response.json()["detail"]
    headers = {"content-type": "multipart/form-data; boundary=x"}
    response = client.post("/v1/predict", content=photo, headers=headers)
    assert response.status_code == 400 and "multipart" in response.json()["detail"]


def test_damaged_segmenter_names_cause(photo, tmp_path):
    directory = shutil.copytree(SEGMENTERS.fast_directory, tmp_path / "segmenter")
    (directory / "weights.safetensors").write_bytes(bytes(100))
    with start_server(recsal.load_model(segmenter=directory, backend="cpu")) as client:
        response = post_form(client, "select", photo=photo, box=LEFT_BOX)
    assert response.status_code == 503 and "is damaged" in response.json()["detail"]
