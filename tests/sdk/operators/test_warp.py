import cv2
import numpy as np
import pytest
from skimage import data
from skimage.color import rgb2lab

import recsal
from recsal.image.morphology import dilate
from support.images import create_grass_image, draw_distractor


def compute_detail(image, mask):
    return np.abs(cv2.Laplacian(image[..., 1], cv2.CV_32F))[mask].mean()


def test_warp_continues_texture(photo_and_mask):
    photo, mask = photo_and_mask
    filled, expected = recsal.reduce_distraction(photo, mask).image, create_grass_image()
    assert filled[mask].mean(0) == pytest.approx(expected[mask].mean(0), abs=8)
    assert compute_detail(filled, mask) == pytest.approx(compute_detail(expected, mask), rel=0.3)


def test_warp_copies_no_other_region():
    photo = create_grass_image()
    mask = np.any([draw_distractor(photo, (x, 150), 18) for x in (0, 60, 120, 180, 399)], 0)
    edit = recsal.reduce_distraction(photo, mask, operator="warp")
    assert len(edit.regions) == 5
    assert rgb2lab(edit.image)[..., 1].max() < 0


def test_warp_does_not_copy_protected_pixels():
    photo = create_grass_image()
    photo[100:200, 200:300] = 30, 40, 230
    mask = draw_distractor(photo, (200, 150), 25)
    keep = np.zeros_like(mask)
    keep[100:200, 200:300] = True
    edit = recsal.reduce_distraction(photo, mask, keep=keep & ~mask)
    assert edit.image[mask][:, 2].max() < 90


def test_warp_ignores_the_color_of_an_enclosing_protected_ring():
    photo = np.full((200, 260, 3), 120, np.uint8)
    keep = np.zeros(photo.shape[:2], bool)
    keep[60:140, 90:170] = True
    keep[85:115, 115:145] = False
    photo[keep], photo[85:115, 115:145] = (150, 110, 100), 250
    edited = recsal.reduce_distraction(photo, (115, 85, 145, 115), keep=keep).image
    assert np.abs(edited[~keep].astype(int) - 120).max() <= 2


def test_warp_does_not_copy_a_face(photo_and_mask):
    photo, _ = photo_and_mask
    box = recsal.Box(150, 70, 214, 170)
    edited = recsal.reduce_distraction(photo, box).image
    assert rgb2lab(edited[box.slices])[..., 1].max() < 0


@pytest.mark.parametrize("slope", [0, 0.37, -1.6, -3])
@pytest.mark.parametrize("thickness_px", [3, 200], ids=["line", "edge"])
def test_warp_continues_straight_lines(slope, thickness_px):
    y, x = np.indices((300, 400))
    distance = (y - 150 - slope * (x - 200)) / np.hypot(1, slope)
    coverage = (distance + 0.5).clip(0, 1) * (thickness_px - distance + 0.5).clip(0, 1)
    expected = np.uint8((190, 200, 220) - coverage[..., None] * (130, 130, 170))
    photo = expected.copy()
    mask = draw_distractor(photo, (205, 145), 40)
    error = np.abs(recsal.reduce_distraction(photo, mask).image.astype(int) - expected).max(2)
    assert error[mask & (np.abs(distance - 1.5) < 6)].mean() < 12
    assert error[mask].mean() < 3


@pytest.mark.parametrize("half_height_px", [50, 140])
def test_warp_draws_no_rays_from_an_adjacent_corner(half_height_px):
    photo = np.random.default_rng(0).normal(40, 3, (270, 400, 3)).astype(np.uint8)
    corners = [[100, 135], [400, 165 - half_height_px], [400, 165 + half_height_px]]
    cv2.fillPoly(photo, [np.array(corners)], (210, 200, 190), cv2.LINE_AA)
    mask = np.zeros(photo.shape[:2], bool)
    mask[20:250, :150] = ~dilate(photo[..., 0] > 70, 1)[20:250, :150]
    photo[mask] = 120, 20, 20
    assert recsal.reduce_distraction(photo, mask).image[20:250, :80].max() < 90


@pytest.mark.parametrize("slope", [0, 0.2])
def test_warp_continues_an_edge_to_the_image_border(slope):
    y, x = np.indices((200, 300))
    coverage = (y - 100 - slope * (x - 60) + 0.5).clip(0, 1)
    expected = np.uint8((190, 200, 220) - coverage[..., None] * (130, 130, 170))
    photo, box = expected.copy(), recsal.Box(0, 50, 60, 150)
    photo[box.slices] = 255, 0, 0
    error = cv2.absdiff(recsal.reduce_distraction(photo, box).image, expected)
    assert error[box.slices].mean() < 6


def test_warp_removes_a_one_pixel_wire():
    height, width = 1800, 2400
    sky = (
        np.linspace((90, 140, 230), (200, 220, 245), height)
        .astype(np.uint8)[:, None]
        .repeat(width, 1)
    )
    wire, mask = (
        cv2.line(np.zeros((height, width), np.uint8), (0, 300), (width, 700), 1, n) > 0
        for n in (1, 5)
    )
    edited = recsal.reduce_distraction(np.where(wire[..., None], np.uint8(20), sky), mask).image
    assert cv2.absdiff(edited, sky).max() <= 3


def test_warp_removes_object_below_predictor_resolution():
    photo = np.full((1500, 2000, 3), 128, np.uint8)
    photo[700, 900] = 135
    assert np.ptp(recsal.reduce_distraction(photo, (899, 699, 902, 702)).image) == 0


def test_warp_preserves_high_frequency_detail():
    photo = np.random.default_rng(0).normal(128, 6, (1800, 2400, 1)).astype(np.uint8).repeat(3, 2)
    mask = draw_distractor(photo, (900, 900), 250)
    edited = recsal.reduce_distraction(photo, mask).image
    assert compute_detail(edited, mask) == pytest.approx(compute_detail(photo, ~mask), rel=0.2)


def test_warp_fills_a_mesh_with_no_whole_source_patch():
    photo, mask = np.full((90, 90, 3), 200, np.uint8), np.zeros((90, 90), bool)
    mask[3::6] = mask[:, 3::6] = True
    photo[mask] = 0
    assert recsal.reduce_distraction(photo, mask, operator="warp").image.min() >= 198


def test_warp_is_independent_of_thread_count():
    photo, box = data.coffee(), (200, 100, 400, 300)
    thread_count = cv2.getNumThreads()
    serial, threaded = (
        recsal.reduce_distraction(
            photo, box, model=recsal.load_model(backend="cpu", threads=n)
        ).image
        for n in (1, 3)
    )
    cv2.setNumThreads(thread_count)
    assert np.array_equal(serial, threaded)


def test_confidence_is_lower_for_a_large_hole_in_clutter():
    sky, clutter = (
        recsal.reduce_distraction(photo, box).regions[0].confidence
        for photo, box in (
            (data.rocket(), (200, 30, 240, 70)),
            (data.astronaut(), (100, 250, 300, 450)),
        )
    )
    assert 0 < clutter < 0.4 and 0.8 < sky < 1
