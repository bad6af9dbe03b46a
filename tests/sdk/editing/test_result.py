import io
import pickle

import numpy as np
import pytest
import pyvips
from PIL import Image

import recsal
from support.images import create_grass_image, draw_distractor


@pytest.fixture(scope="module")
def inputs():
    photo = create_grass_image((150, 200))
    return photo, draw_distractor(photo, (50, 70), 14), draw_distractor(photo, (85, 75), 14)


def test_second_recipe_replays_both_edits_on_the_original(inputs):
    photo, first_mask, second_mask = inputs
    first = recsal.reduce_distraction(photo, first_mask, strength=0.6)
    second = recsal.reduce_distraction(first, second_mask)
    assert np.array_equal(second.image[~second.mask], first.image[~second.mask])
    assert second.image[second_mask][:, 0].max() < 200

    replayed = recsal.Recipe.from_bytes(second.recipe.to_bytes()).apply(photo)
    np.testing.assert_allclose(replayed.image.astype(int), second.image, atol=1)
    assert np.array_equal(replayed.mask, first.mask | second.mask)
    assert np.array_equal(second.recipe.apply(photo, strength=0).image, photo)


def test_second_recipe_preserves_pixels_protected_in_first_replay(inputs):
    photo, first_mask, second_mask = inputs
    first = recsal.reduce_distraction(photo, first_mask).recipe.apply(photo, keep=(0, 0, 50, 150))
    (second,) = recsal.reduce_many([(first, second_mask)])
    assert np.array_equal(second.recipe.apply(photo).image, second.image)
    assert np.array_equal(pickle.loads(pickle.dumps(second)).image[:, :50], photo[:, :50])


def test_second_edit_keeps_profile_and_exif(inputs):
    photo, first_mask, second_mask = inputs
    profile, exif = bytes(pyvips.Image.profile_load("p3")), Image.Exif()
    exif[271] = "Maker"
    Image.fromarray(photo).save(file := io.BytesIO(), "PNG", icc_profile=profile, exif=exif)
    first = recsal.reduce_distraction(file.getvalue(), first_mask)
    second = recsal.reduce_distraction(first, second_mask)
    saved = Image.open(io.BytesIO(second.encode("png")))
    assert (saved.info["icc_profile"], saved.getexif()[271]) == (profile, "Maker")
    assert np.array_equal(saved, second.image)
    assert recsal.predict(second).share(first_mask) < recsal.predict(photo).share(first_mask)


@pytest.mark.parametrize(
    "operator",
    ["warp", recsal.operators.Inpaint(lambda crop, mask: crop // 2)],
    ids=["warp", "inpaint"],
)
def test_erasing_removes_the_object_from_a_gain_map(inputs, operator):
    photo, mask, _ = inputs
    gain_map = np.where(mask[::2, ::2], 250, 40).astype(np.uint8)
    (edit_gain_map,) = (
        recsal.reduce_distraction(photo, mask, operator=operator).to_photo().gain_map_edits
    )
    assert np.abs(edit_gain_map(gain_map).astype(int) - 40).max() <= 1
