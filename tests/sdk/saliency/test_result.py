import io

import cv2
import numpy as np
import pytest
from PIL import Image

import recsal
from support.images import DISTRACTOR_BOX


def test_share_of_mask_and_complement_sum_to_one(photo_and_mask):
    photo, mask = photo_and_mask
    saliency = recsal.predict(photo)
    assert saliency.share(mask) + saliency.share(~mask) == pytest.approx(1)
    assert saliency.share(DISTRACTOR_BOX) > saliency.share(mask) > 4 * mask.mean()


def test_overlay_ignores_later_writes_to_photo(photo_and_mask):
    photo, _ = photo_and_mask
    expected = np.asarray(recsal.predict(photo.copy()).overlay())
    saliency = recsal.predict(photo)
    photo[:] = 0
    assert np.array_equal(saliency.overlay(), expected)
    notebook_png = saliency._repr_png_()
    assert Image.open(io.BytesIO(notebook_png)).size == saliency.overlay().size


@pytest.mark.parametrize("scale", [1, 11])
def test_array_is_the_density_with_a_peak_of_one(photo_and_mask, scale):
    saliency = recsal.predict(photo_and_mask[0].repeat(scale, 0).repeat(scale, 1))
    expected = cv2.resize(saliency.density, saliency.shape[::-1])
    actual = np.asarray(saliency)
    assert actual.max() == 1
    assert np.abs(actual - expected / expected.max()).max() < 0.005
