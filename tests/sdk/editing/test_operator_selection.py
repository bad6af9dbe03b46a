from unittest.mock import Mock

import numpy as np
import pytest

import recsal
from support.images import create_grass_image, draw_distractor


@pytest.mark.parametrize("target", [0.02, 0.2, 0.5, 0.8])
def test_auto_never_blends_a_fill(photo_and_mask, target):
    edit = recsal.reduce_distraction(*photo_and_mask, target=target)
    (entry,) = edit.recipe.entries
    assert entry.edit.blend_weight == 1 or not entry.edit.operator.can_erase
    assert entry.region.after < entry.region.before


def test_auto_adjusts_for_a_mild_target(photo_and_mask):
    assert recsal.reduce_distraction(*photo_and_mask, target=0.8).regions[0].operator == "laplacian"


def test_blended_fill_has_low_confidence(photo_and_mask):
    opaque, blended = (
        recsal.reduce_distraction(*photo_and_mask, operator="warp", target=target)
        .regions[0]
        .confidence
        for target in (0, 0.6)
    )
    assert blended < 0.2 * opaque


def test_adjustment_confidence_falls_with_its_size(photo_and_mask):
    mild, strong = (
        recsal.reduce_distraction(*photo_and_mask, operator="conv", target=target)
        .regions[0]
        .confidence
        for target in (0.9, 0)
    )
    assert 0 < strong < mild <= 1


def test_keep_that_leaves_no_sources(photo_and_mask):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(photo, mask, keep=~mask)
    assert edit.regions[0].operator == "laplacian"
    assert np.array_equal(edit.image[~mask], photo[~mask])
    (region,) = recsal.reduce_distraction(photo, mask, keep=~mask, operator="warp").regions
    assert (region.operator, region.confidence) == (None, 0)


def test_wrong_types_are_named(photo_and_mask, tmp_path):
    recipe = recsal.reduce_distraction(*photo_and_mask).recipe
    for name, call in {
        "keep": lambda: recsal.reduce_distraction(*photo_and_mask, keep=5),
        "overwrite": lambda: recipe.save(tmp_path / "edit.recipe", overwrite="no"),
        "data": lambda: recsal.Recipe.from_bytes("text"),
        "path": lambda: recsal.Recipe.load(5),
    }.items():
        with pytest.raises((TypeError, recsal.MaskError), match=f"^{name}"):
            call()


def test_fill_below_mean_saliency_is_not_optimized(monkeypatch):
    compute_input_gradient = Mock(side_effect=AssertionError)
    monkeypatch.setattr(recsal.Model, "compute_input_gradient", compute_input_gradient)
    photo = create_grass_image()
    draw_distractor(photo, (200, 150), 30)
    mask = draw_distractor(photo, (60, 230), 45)
    (region,) = recsal.reduce_distraction(photo, mask).regions
    assert region.operator == "warp" and region.after < mask.mean()
