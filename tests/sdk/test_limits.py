import io

import numpy as np
import pytest
import pyvips

import recsal
from recsal.photo import read_photo
from support.images import create_grass_image, draw_distractor


def test_edit_round_trips_a_single_pixel():
    pixel = np.full((1, 1, 3), 90, np.uint8)
    edit = recsal.reduce_distraction(pixel, np.zeros((1, 1), bool))
    assert np.array_equal(read_photo(edit.encode("png")).pixels, pixel)
    with pytest.raises(recsal.MaskError, match="no surroundings"):
        recsal.reduce_distraction(pixel, np.ones((1, 1), bool))


def test_edit_handles_a_panorama():
    photo = create_grass_image((200, 4000))
    mask = draw_distractor(photo, (2900, 100), 25)
    edit = recsal.reduce_distraction(photo, mask, operator="warp")
    assert edit.image[mask].mean(0) == pytest.approx(photo[:, :100].mean((0, 1)), abs=10)
    assert np.array_equal(edit.image[~edit.mask], photo[~edit.mask])
    assert edit.mask.sum() < 3 * mask.sum()


def test_edit_handles_a_200_megapixel_file(photo_and_mask):
    image = pyvips.Image.new_from_array(photo_and_mask[0], interpretation="srgb")
    source = image.zoom(41, 41).jpegsave_buffer()
    assert recsal.predict(source).shape == (12300, 16400)
    edit = recsal.reduce_distraction(source, photo_and_mask[1], operator="recolor")
    edit.save(file := io.BytesIO())
    red, green, _ = (
        read_photo(file.getvalue()).create_preview((300, 400))[175:183, 85:95].mean((0, 1))
    )
    assert red < green + 20
