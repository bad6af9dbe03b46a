import io
import json
import pickle
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage import data

import recsal
from recsal.operators import Laplacian
from support.images import create_grass_image, draw_distractor


@pytest.fixture(scope="module")
def recipe_bytes():
    photo = create_grass_image()
    return recsal.reduce_distraction(
        photo, draw_distractor(photo, (90, 190), 22), operator="conv"
    ).recipe.to_bytes()


def replace_member(contents, name, transform):
    source = zipfile.ZipFile(io.BytesIO(contents))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for member in source.namelist():
            archive.writestr(
                member, transform(source.read(member)) if member == name else source.read(member)
            )
    return file.getvalue()


@pytest.mark.parametrize(
    "operator", ["warp", "recolor", "conv", Laplacian("bilateral", recolor=True)]
)
def test_saved_recipe_replays_bit_for_bit(photo_and_mask, tmp_path, operator):
    edit = recsal.reduce_distraction(*photo_and_mask, operator=operator, target=0.7)
    edit.recipe.save(path := tmp_path / "edit.recipe")
    replayed = recsal.Recipe.load(path).apply(photo_and_mask[0])
    assert np.array_equal(replayed.image, edit.image) and not np.array_equal(
        replayed.image, photo_and_mask[0]
    )
    assert repr(replayed.regions) == repr(edit.regions)
    assert replayed.recipe.to_bytes() == path.read_bytes()
    with pytest.raises(recsal.ModelError, match="overwrite"):
        edit.recipe.save(path)


def test_corruption_is_rejected_or_has_no_effect(recipe_bytes):
    expected = recsal.Recipe.from_bytes(recipe_bytes).apply(create_grass_image()).image
    rejected_count = 0
    for offset in np.random.default_rng(0).integers(len(recipe_bytes), size=60):
        with pytest.raises(recsal.ModelError, match="damaged"):
            recsal.Recipe.from_bytes(recipe_bytes[:offset])
        try:
            flipped = recsal.Recipe.from_bytes(
                recipe_bytes[:offset]
                + bytes([recipe_bytes[offset] ^ 16])
                + recipe_bytes[offset + 1 :]
            )
        except recsal.ModelError:
            rejected_count += 1
        else:
            assert np.array_equal(flipped.apply(create_grass_image()).image, expected)
    assert rejected_count > 40


def test_inconsistent_arrays_are_rejected(recipe_bytes):
    np.save(array_file := io.BytesIO(), np.zeros(3, np.float32))
    with pytest.raises(recsal.ModelError, match="damaged"):
        recsal.Recipe.from_bytes(
            replace_member(recipe_bytes, "1.npy", lambda _: array_file.getvalue())
        )


def test_repeated_array_reference_is_rejected(recipe_bytes):
    def repeat_regions(text):
        index = json.loads(text)
        return json.dumps(index | {"regions": index["regions"] * 2})

    with pytest.raises(recsal.ModelError, match="more than once"):
        recsal.Recipe.from_bytes(replace_member(recipe_bytes, "recipe.json", repeat_regions))


def test_loading_does_not_unpickle(recipe_bytes, tmp_path):
    class PickledCall:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for contents in (
        pickle.dumps(PickledCall()),
        replace_member(recipe_bytes, "1.npy", lambda _: pickle.dumps(PickledCall())),
    ):
        with pytest.raises(recsal.ModelError):
            recsal.Recipe.from_bytes(contents)
    assert not (tmp_path / "ran").exists()


def test_later_version_and_missing_file_are_reported(recipe_bytes, tmp_path):
    later = replace_member(recipe_bytes, "recipe.json", lambda _: json.dumps({"format_version": 3}))
    with pytest.raises(recsal.ModelError, match="later recsal"):
        recsal.Recipe.from_bytes(later)
    with pytest.raises(recsal.ModelError, match="No such file"):
        recsal.Recipe.load(tmp_path / "none")


def test_upscaled_mask_reaches_the_image_border():
    photo = create_grass_image((150, 200))
    photo[60:90, :30] = 235, 30, 25
    recipe = recsal.reduce_distraction(photo, (0, 54, 36, 96), operator="warp").recipe
    assert recipe.apply(photo.repeat(8, 0).repeat(8, 1)).image[480:720, 0, 0].max() < 100


@pytest.mark.parametrize("operator", ["warp", "recolor", "conv", "laplacian"])
def test_tiles_leave_no_seams(photo_and_mask, operator, monkeypatch):
    recipe = recsal.reduce_distraction(*photo_and_mask, operator=operator).recipe
    large = photo_and_mask[0].repeat(4, 0).repeat(4, 1)
    expected = recipe.apply(large).image
    monkeypatch.setattr("recsal.backends.device.CpuDevice.tile_size_px", 50)
    np.testing.assert_allclose(recipe.apply(large).image.astype(int), expected, atol=1)


@pytest.fixture(scope="module")
def coffee_recipe():
    return recsal.reduce_distraction(data.coffee(), (320, 230, 410, 330)).recipe


@pytest.mark.parametrize(
    "transform",
    [
        lambda photo: photo[::-1, ::-1],
        lambda photo: photo[:, ::-1],
        lambda photo: photo[20:-20, 30:-30],
        lambda photo: cv2.resize(data.rocket(), (600, 400)),
        np.zeros_like,
    ],
    ids=["rotated", "mirrored", "cropped", "another", "blank"],
)
def test_recipe_rejects_another_photo(coffee_recipe, transform):
    with pytest.raises(recsal.PhotoError, match="not the photo"):
        recsal.Recipe.from_bytes(coffee_recipe.to_bytes()).apply(transform(data.coffee()))


@pytest.mark.parametrize(
    "transform",
    [
        lambda photo: cv2.resize(photo, (90, 60), interpolation=cv2.INTER_AREA),
        lambda photo: cv2.imencode(".jpg", photo[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 10])[
            1
        ].tobytes(),
        lambda photo: (photo / 255) ** 0.7,
        lambda photo: cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY),
    ],
    ids=["thumbnail", "compressed", "brightened", "gray"],
)
def test_recipe_accepts_a_rendition_of_its_photo(coffee_recipe, transform):
    assert coffee_recipe.apply(transform(data.coffee())).mask.any()
