import cv2
import numpy as np
import pytest
from hypothesis import example, given
from skimage import data

import recsal
from support.images import DISTRACTOR_BOX, create_grass_image, draw_distractor

from .helpers import PROPERTY_SETTINGS, SHAPES, compute_iou, create_image_with_square


def test_find_distractions_detects_distractor_and_excludes_face(photo_and_mask):
    photo, distractor_mask = photo_and_mask
    regions = recsal.find_distractions(photo)
    assert compute_iou(regions[0].mask, distractor_mask) > 0.7
    assert regions[0].label == "object" and 0.5 <= regions[0].confidence <= 1
    expected_fraction = recsal.predict(photo).share(regions[0].mask)
    assert regions[0].before == pytest.approx(expected_fraction, rel=0.05)
    assert not any(region.mask[85:150, 250:310].any() for region in regions)
    assert repr(recsal.find_distractions(photo)) == repr(regions)


def test_find_distractions_excludes_protected_pixels(photo_and_mask):
    photo, distractor_mask = photo_and_mask
    regions = recsal.find_distractions(photo, keep=DISTRACTOR_BOX)
    assert not any((region.mask & distractor_mask).any() for region in regions)


@PROPERTY_SETTINGS
@given(SHAPES)
@example((50, 71))  # the model's input shape for these has another input shape itself
@example((73, 40))
@example((32, 900))
def test_find_distractions_accepts_any_shape(shape):
    for region in recsal.find_distractions(create_image_with_square(shape)):
        assert region.mask.shape == shape and region.mask.any() and 0 <= region.before <= 1


@pytest.mark.parametrize(
    ("name", "value"),
    [("photo", None), ("keep", 3), ("keep", {}), ("model", "fast"), ("max_pixels", "9")],
)
def test_find_distractions_names_argument_of_wrong_type(name, value):
    with pytest.raises((recsal.RecsalError, TypeError), match=name):
        recsal.find_distractions(**{"photo": create_grass_image((8, 8)), name: value})


def test_automatic_edit_reduces_saliency_without_erasing(photo_and_mask):
    photo, distractor_mask = photo_and_mask
    edit = recsal.reduce_distraction(photo)
    assert {region.operator for region in edit.regions} == {"laplacian"}
    before, after = (recsal.predict(image).share(distractor_mask) for image in (photo, edit.image))
    assert after < 0.9 * before
    assert np.array_equal(edit.image[60:180, 220:340], photo[60:180, 220:340])
    with pytest.raises(ValueError, match="mask"):
        recsal.reduce_distraction(photo, operator="warp")


def test_automatic_edit_preserves_protected_pixels(photo_and_mask):
    photo, _ = photo_and_mask
    edited = recsal.reduce_distraction(photo, keep=(0, 0, 90, 300), operator="recolor").image
    assert np.array_equal(edited[:, :90], photo[:, :90])


@PROPERTY_SETTINGS
@given(SHAPES)
@example((71, 50))
@example((3, 500))
def test_automatic_edit_accepts_any_shape(shape):
    photo = create_image_with_square(shape)
    edit = recsal.reduce_distraction(photo)
    assert edit.image.shape == photo.shape
    assert np.array_equal(edit.image[~edit.mask], photo[~edit.mask])


@pytest.mark.parametrize("content", ["grass", "single object", "cat", "black"])
def test_automatic_edit_preserves_photo_without_distractions(content):
    photo = data.chelsea() if content == "cat" else create_grass_image()
    if content == "single object":
        draw_distractor(photo, (190, 160), 30)
    photo *= content != "black"
    assert np.array_equal(recsal.reduce_distraction(photo).image, photo)


@pytest.mark.parametrize("skin_gain", [(1, 1, 1), (0.72, 0.6, 0.5), (0.4, 0.3, 0.25)])
def test_automatic_edit_preserves_subject_of_any_skin_tone(skin_gain):
    photo = data.astronaut()[::2, ::2].copy()
    face = cv2.ellipse(np.zeros((256, 256), np.uint8), (112, 60), (23, 30), 0, 0, 360, 1, -1) > 0
    photo[face] = photo[face] * skin_gain
    person = face.copy()
    person[125:250, 50:150] = True  # the orange suit, with its badges
    assert recsal.find_subject(photo)[person].mean() > 0.9
    assert np.array_equal(recsal.reduce_distraction(photo).image[person], photo[person])


def test_find_subject_covers_face_and_excludes_proposals(photo_and_mask):
    subject = recsal.find_subject(photo_and_mask[0])
    assert subject.dtype == bool and subject[90:150, 260:300].all() and subject.mean() < 0.2
    masks = [subject, *(region.mask for region in recsal.find_distractions(photo_and_mask[0]))]
    assert len(masks) > 1 and np.sum(masks, 0).max() == 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (60, 60)])
def test_find_subject_is_empty_for_uniform_photo(shape):
    subject = recsal.find_subject(np.full(shape, 90, np.uint8))
    assert subject.shape == shape and not subject.any()


def test_automatic_emphasis_does_not_recolor_person():
    photo, face_box = data.astronaut()[::2, ::2], recsal.Box(90, 35, 135, 90)
    edit = recsal.draw_attention(photo, face_box)
    expected = recsal.draw_attention(photo, face_box, operator=recsal.operators.Laplacian())
    assert edit.regions[0].operator in ("laplacian", None)
    assert edit.regions[0].operator is None or np.array_equal(edit.image, expected.image)
