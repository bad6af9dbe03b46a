import io
import json
import zipfile
from base64 import b64decode

import numpy as np
import pytest

import recsal
from recsal.apps.server import edit_routes, recipes

from .helpers import (
    EXIF_MAKE_TAG,
    LEFT_BOX,
    RIGHT_BOX,
    create_test_photo,
    decode_file,
    encode_file,
    list_visible_discs,
    open_file,
    post_form,
)

LEFT_CORNERS = recsal.Box(*map(int, LEFT_BOX.split(",")))


@pytest.fixture(scope="module")
def edit(photo):
    return recsal.reduce_distraction(photo, LEFT_CORNERS)


@pytest.fixture(scope="module")
def recipe(edit):
    return edit.recipe.to_bytes()


def test_reduce_matches_sdk(client, photo, edit):
    response = post_form(client, "reduce", photo=photo, box=LEFT_BOX)
    assert response.headers["content-type"] == "image/png"
    assert np.array_equal(decode_file(response.content), edit.image)
    assert open_file(response.content).getexif()[EXIF_MAKE_TAG] == "Pinhole"
    (region,) = json.loads(response.headers["recsal-regions"])
    assert region["after"] == pytest.approx(edit.regions[0].after, abs=1e-4)


def test_reduce_passes_options(client, photo):
    mask = np.zeros((200, 320), np.uint8)
    mask[LEFT_CORNERS.slices] = 255
    options = {"operator": "laplacian", "strength": 0.5, "target": 0.1, "margin": 0}
    fields = {"photo": photo, "mask": encode_file(mask), "keep_box": "0,0,70,200"}
    response = post_form(client, "reduce", **fields, **options)
    expected = recsal.reduce_distraction(photo, mask, keep=recsal.Box(0, 0, 70, 200), **options)
    assert np.array_equal(decode_file(response.content), expected.image)
    (region,) = json.loads(response.headers["recsal-regions"])
    assert region["after"] == pytest.approx(recsal.predict(expected).share(expected.mask), rel=0.02)


def test_emphasize_increases_attention(client, photo):
    fields = {"box": "130,130,180,180", "operator": "laplacian"}
    response = post_form(client, "emphasize", photo=photo, **fields)
    (region,) = json.loads(response.headers["recsal-regions"])
    assert region["after"] > region["before"]


def test_reduce_streams_progress_and_chains_recipes(client, photo, recipe):
    fields = {"box": [RIGHT_BOX, "150,160,160,170"], "previous_recipe": recipe, "output": "events"}
    lines = post_form(client, "reduce", photo=photo, **fields).text.splitlines()
    *progress_events, result = map(json.loads, lines)
    fractions = [event["progress"] for event in progress_events]
    assert len(fractions) > 1 and fractions == sorted(set(fractions)) and fractions[-1] == 1
    both_recipes = [recipe, b64decode(result["recipe"])]
    for strengths, expected in (([], []), ([0, 1], ["left"]), ([1, 0], ["right"])):
        response = post_form(client, "apply", photo=photo, recipe=both_recipes, strength=strengths)
        assert list_visible_discs(decode_file(response.content)) == expected


def test_reduce_stream_ends_with_late_error(client, photo, monkeypatch):
    def fail_after_progress(*arguments):
        arguments[-1](0.5)
        raise recsal.BackendError("out of memory")

    monkeypatch.setattr(edit_routes, "run_edit", fail_after_progress)
    lines = post_form(client, "reduce", photo=photo, output="events").text.splitlines()
    expected = [{"progress": 0.5}, {"status": 503, "detail": "out of memory"}]
    assert [json.loads(line) for line in lines] == expected


def test_apply_passes_output_options(client, photo, edit, recipe):
    options = {"format": "jpeg", "quality": 60, "metadata": False}
    response = post_form(client, "apply", photo=photo, recipe=recipe, **options)
    assert response.content == edit.encode(**options)
    assert response.headers["content-type"] == "image/jpeg"


def test_apply_reports_losses(client, recipe):
    pixels = create_test_photo()
    photo = encode_file(np.dstack([pixels, np.full(pixels.shape[:2], 254, np.uint8)]))
    response = post_form(client, "apply", photo=photo, recipe=recipe, format="jpeg")
    assert "transparen" in " ".join(json.loads(response.headers["recsal-losses"]))


def test_apply_rejects_recipe_of_other_photo(client, recipe):
    other_photo = encode_file(create_test_photo()[::-1])
    response = post_form(client, "apply", photo=other_photo, recipe=recipe)
    assert response.status_code == 422 and "is not the photo" in response.text


def test_apply_rejects_recipe_that_names_directory(client, photo, recipe, tmp_path):
    source = zipfile.ZipFile(io.BytesIO(recipe))
    index = json.loads(source.read("recipe.json"))
    options = {"generator": str(tmp_path), "space": "w", "layers": None}
    index["regions"][0]["change"] |= {"operator": "gan", "options": options}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            archive.writestr(name, json.dumps(index) if "json" in name else source.read(name))
    response = post_form(client, "apply", photo=photo, recipe=file.getvalue())
    assert response.status_code == 422 and "cannot name a path" in response.text


def test_apply_limits_recipes(client, photo, recipe, monkeypatch):
    monkeypatch.setattr(recipes, "MAX_ENTRY_COUNT", 1)
    response = post_form(client, "apply", photo=photo, recipe=[recipe] * 2)
    assert response.status_code == 413 and "2 regions" in response.text
    monkeypatch.setattr(recipes, "MAX_UNPACKED_PARAMETER_BYTES", 100)
    monkeypatch.setattr(recipes, "MAX_UNPACKED_BYTES_PER_PIXEL", 0)
    response = post_form(client, "apply", photo=photo, recipe=recipe)
    assert response.status_code == 413 and "unpack" in response.text


@pytest.mark.parametrize("strength", [0, 0.6, 1])
def test_preview_measures_attention_at_strength(client, photo, edit, recipe, strength):
    body = post_form(client, "preview", photo=photo, recipe=recipe, strength=strength).json()
    expected = edit.recipe.apply(photo, strength=strength)
    assert np.abs(decode_file(b64decode(body["image"])) - expected.image.astype(float)).mean() < 2
    before, after = (recsal.predict(x).share(edit.mask) for x in (photo, expected))
    assert body["changes"] == [pytest.approx({"before": before, "after": after}, rel=0.01)]


@pytest.mark.parametrize("strengths", [(1, 1), (0, 1)])
def test_preview_attributes_drop_to_one_of_two_overlapping_recipes(
    client, photo, recipe, strengths
):
    fields = {"recipe": [recipe] * 2, "strength": list(strengths)}
    changes = post_form(client, "preview", photo=photo, **fields).json()["changes"]
    assert changes[1]["before"] == changes[0]["after"]
    drops = [change["before"] - change["after"] for change in changes]
    assert abs(drops[strengths[0]]) < 0.1 * drops[1 - strengths[0]]
