import threading

import cv2
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import recsal
from support.images import DISTRACTOR_BOX, create_grass_image

OPERATORS = ["warp", "recolor", "conv", "laplacian", "auto"]


@pytest.mark.parametrize("operator", OPERATORS)
def test_reduce_lowers_saliency_inside_its_mask(photo_and_mask, operator):
    photo, mask = photo_and_mask
    original = photo.copy()
    edit = recsal.reduce_distraction(photo, mask, operator=operator, margin=0)
    (region,) = edit.regions
    assert np.array_equal(photo, original)
    assert np.array_equal(edit.image[~mask], photo[~mask])
    assert np.array_equal(edit.mask, mask) and np.array_equal(region.mask, mask)
    assert region.box == DISTRACTOR_BOX and region.after < region.before
    assert recsal.predict(edit.image).share(mask) < recsal.predict(photo).share(mask)
    again = recsal.reduce_distraction(photo, mask, operator=operator, margin=0)
    assert np.array_equal(again.image, edit.image)


def test_strength_and_soft_masks_blend(photo_and_mask):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(photo, mask, operator="warp")
    halfway = (edit.image / 2 + photo / 2)[mask]
    assert np.array_equal(edit.recipe.apply(photo, strength=0).image, photo)
    assert edit.recipe.apply(photo, strength=0.5).image[mask] == pytest.approx(halfway, abs=1)
    soft = recsal.reduce_distraction(photo, mask * 0.5, operator="warp").image
    assert soft[mask].mean(0) == pytest.approx(halfway.mean(0), abs=8)


@pytest.mark.parametrize("operator", OPERATORS[:4])
def test_recipe_replays_at_another_size(photo_and_mask, operator):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(photo, mask, operator=operator)
    large = edit.recipe.apply(cv2.resize(photo, None, fx=4, fy=4, interpolation=cv2.INTER_NEAREST))
    downscaled = cv2.resize(large.image, (400, 300), interpolation=cv2.INTER_AREA).astype(int)
    assert (
        np.abs(downscaled - edit.image)[mask].mean() < 0.3 * np.abs(downscaled - photo)[mask].mean()
    )


def test_keep_protects_pixels(photo_and_mask):
    photo, mask = photo_and_mask
    protected_result = (
        recsal.reduce_distraction(photo, mask).recipe.apply(photo, keep=(0, 0, 90, 300)).image
    )
    assert np.array_equal(protected_result[:, :90], photo[:, :90]) and not np.array_equal(
        protected_result, photo
    )


def test_nonzero_target_is_reached(photo_and_mask):
    photo, mask = photo_and_mask
    target_map = 0.8 * np.asarray(recsal.predict(photo))
    full, by_number, by_map = (
        recsal.reduce_distraction(photo, mask, target=target).regions[0]
        for target in (0, 0.8, target_map)
    )
    assert full.after < 0.6 * full.before
    assert [by_number.after, by_map.after] == pytest.approx([0.8 * full.before] * 2, rel=0.15)


def test_uniform_region_is_left_unchanged():
    photo = np.full((120, 160, 3), 90, np.uint8)
    edit = recsal.reduce_distraction(photo, (20, 20, 50, 50))
    assert [region.operator for region in edit.regions] == [None]
    assert np.array_equal(edit.image, photo) and not edit.mask.any()


def test_empty_mask_changes_nothing(photo_and_mask):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(photo, np.zeros_like(mask))
    assert edit.regions == () and np.array_equal(edit.image, photo)


def test_many_components_merge_into_at_most_32_regions():
    mask = np.zeros((900, 1200), bool)
    mask[::9, ::12] = True
    assert 0 < len(recsal.reduce_distraction(create_grass_image(mask.shape), mask).regions) <= 32


def test_progress_is_monotonic_and_cancel_raises(photo_and_mask):
    fractions, cancel = [], threading.Event()
    recsal.reduce_distraction(*photo_and_mask, progress=fractions.append)
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)
    with pytest.raises(recsal.Cancelled):
        recsal.reduce_distraction(
            *photo_and_mask, cancel=cancel, progress=lambda done: done > 0.5 and cancel.set()
        )


@pytest.mark.parametrize(
    "options",
    [
        {"operator": "blur"},
        {"strength": 2},
        {"margin": -1},
        {"margin": "wide"},
        {"target": -1},
        {"target": 3},
        {"target": np.ones((9, 2))},
    ],
    ids=str,
)
def test_invalid_option_error_names_the_option(photo_and_mask, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        recsal.reduce_distraction(*photo_and_mask, **options)


@pytest.mark.parametrize("name", ["operator", "margin", "strength", "target", "progress", "cancel"])
def test_option_of_wrong_type_error_names_the_option(photo_and_mask, name):
    with pytest.raises(TypeError, match=f"^{name} must"):
        recsal.reduce_distraction(*photo_and_mask, **{name: {}})


def test_auto_never_changes_hue_when_it_cannot_erase(photo_and_mask):
    photo, mask = photo_and_mask
    edit = recsal.reduce_distraction(photo, mask, keep=~mask)
    assert edit.regions[0].operator in ("laplacian", None)
    assert edit.image[176:184, 85:95].mean((0, 1)).argmax() == 0


def test_mask_list_is_its_union(photo_and_mask):
    photo, mask = photo_and_mask
    union = mask.copy()
    union[20:40, 30:60] = True
    actual, expected = (
        recsal.reduce_distraction(photo, x) for x in ([mask, (30, 20, 60, 40)], union)
    )
    assert len(actual.regions) == 2 and np.array_equal(actual.image, expected.image)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(1, 200), st.integers(2, 700)),
    bands=st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    dtype=st.sampled_from(["uint8", "uint16", "float16", "float32", "float64"]),
    operator=st.sampled_from(OPERATORS),
    margin=st.sampled_from([0, 3, "auto"]),
    seed=st.integers(0, 99),
)
def test_any_array_is_unchanged_outside_edit_mask(shape, bands, dtype, operator, margin, seed):
    rng = np.random.default_rng(seed)
    peak = {"uint8": 255, "uint16": 65535}.get(dtype, 1)
    photo = (rng.random(shape + bands) * peak).astype(dtype)[:, ::-1]
    photo.flags.writeable = False
    mask = np.zeros(shape, bool)
    for _ in range(rng.integers(1, 4)):
        (y0, y1), (x0, x1) = (np.sort(rng.integers(0, side, 2)) for side in shape)
        mask[y0 : y1 + 1, x0 : x1 + 1] = True
    mask[0, 0] = False
    distance = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    assume(margin != 3 or distance.max() > margin)
    edit = recsal.reduce_distraction(photo, mask, operator=operator, margin=margin)
    assert (edit.image.shape, edit.image.dtype) == (photo.shape, photo.dtype)
    assert np.array_equal(edit.image[~edit.mask], photo[~edit.mask])
    assert np.isfinite(edit.image).all()
    assert distance[edit.mask].max(initial=0) <= (max(shape) / 100 if margin == "auto" else margin)
    if bands in [(2,), (4,)]:
        assert np.array_equal(edit.image[..., -1], photo[..., -1])
