import cv2
import numpy as np
import pytest
from skimage import data

import recsal
from recsal.video.edit_propagation import EditPropagator
from recsal.video.report import FrameStatus
from support.images import create_grass_image, draw_distractor

from .helpers import CENTER, RADIUS, SHAPE, create_frame, create_mask, find_red_pixels

BLUE = (40, 60, 220)
EDIT_CACHE = {}  # most tests have the same first keyframe


class CountingEditor:
    def __init__(self, operator="warp"):
        self.operator, self.call_count = operator, 0

    def __call__(self, photo, mask, keep, operator):
        self.call_count += 1
        operator = operator or self.operator
        key = operator, *(np.asarray(array).tobytes() for array in (photo.pixels, mask, keep))
        if key not in EDIT_CACHE:
            EDIT_CACHE[key] = recsal.reduce_distraction(photo, mask, keep=keep, operator=operator)
        return EDIT_CACHE[key]


def propagate(frames, mask, editor=None, keep=None):
    propagator = EditPropagator(editor or CountingEditor(), mask, keep)
    pixels, statuses = zip(*map(propagator.edit_frame, frames), strict=True)
    return np.array(pixels), list(statuses)


def add_noise(frames):
    noise = np.random.default_rng(0).normal(0, 3, np.shape(frames))
    return (frames + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("operator", ["warp", "recolor", "conv", "laplacian"])
def test_static_shot_is_optimized_once_without_flicker(operator):
    frames, editor, region = (
        add_noise([create_frame()] * 5),
        CountingEditor(operator),
        create_mask(),
    )
    edited, statuses = propagate(frames, region, editor)
    assert editor.call_count == 1 and set(statuses) == {FrameStatus.EDITED}
    assert np.array_equal(edited[:, :, 90:], frames[:, :, 90:])
    edited_change, source_change = (
        np.abs(np.diff(video[:, region > 0].astype(int), axis=0)).mean((1, 2))
        for video in (edited, frames)
    )
    assert (edited_change <= 1.05 * source_change).all()
    assert np.abs(edited[-1].astype(int) - frames[-1])[region > 0].mean() > 5


def test_occluder_is_preserved_and_not_copied():
    frames = add_noise([create_frame()] * 10)
    slices = [np.s_[5:110, x : x + 30] for x in range(0, 90, 10)]
    for frame, occluder in zip(frames[1:], slices, strict=True):
        frame[occluder] = BLUE
    edited, statuses = propagate(frames, create_mask())
    assert np.array_equal(edited[..., 2] > 180, (frames == BLUE).all(3))
    assert np.array_equal(edited[(frames == BLUE).all(3)], frames[(frames == BLUE).all(3)])
    assert not find_red_pixels(edited).any()
    assert statuses[4] is FrameStatus.OCCLUDED and statuses[-1] is FrameStatus.EDITED


def test_occluder_with_object_color_is_preserved():
    frames = np.array([create_frame()] * 9)
    for frame, x in zip(frames[1:], range(130, -10, -18), strict=True):
        frame[5:110, x : x + 24] = 235, 30, 25
    edited, statuses = propagate(frames, create_mask())
    assert find_red_pixels(edited[6, np.r_[5:28, 53:110], 40:64]).all()
    assert FrameStatus.ESCAPED not in statuses and not find_red_pixels(edited[-1, :, 30:]).any()


@pytest.mark.parametrize("width_px", [10, 24, 44])
def test_outline_of_occluder_with_object_color_is_interpolated(width_px):
    frames = np.array([create_frame()] * 6)
    occluders = np.zeros(frames.shape[:3], bool)
    for occluder, x in zip(occluders[1:], [110, 58, 50, 42, 26], strict=True):
        occluder[5:110, x : x + width_px] = True
    frames[occluders] = 235, 30, 25
    assert np.array_equal(find_red_pixels(propagate(frames, create_mask())[0]), occluders)


def test_object_between_occluders_with_its_color_stays_erased():
    frames = np.array([create_frame()] * 3)
    frames[1, 5:110, 110:130] = frames[2, 5:110, 20:41] = frames[2, 5:110, 60:80] = 235, 30, 25
    assert not find_red_pixels(propagate(frames, create_mask())[0])[2, :, 42:59].any()


@pytest.mark.parametrize("contrast_levels", [6, 18])
def test_faint_object_is_reported_while_outside_its_mask(contrast_levels):
    frames = np.array([create_grass_image(SHAPE)] * 5)
    frames[:, 10:110] = 120
    for frame, x in zip(frames, [50, 50, 62, 120, 50], strict=True):
        cv2.circle(frame, (x, CENTER[1]), RADIUS, (120 + contrast_levels,) * 3, -1)
    _, statuses = propagate(add_noise(frames), create_mask())
    assert [status is FrameStatus.LOST for status in statuses] == [False, False, True, True, False]


@pytest.mark.parametrize("operator", ["warp", "recolor"])
def test_object_that_changes_color_stays_edited(operator):
    frames = np.array([create_frame()] * 4)
    for frame in frames[2:]:
        cv2.circle(frame, CENTER, RADIUS, BLUE, -1)
    edited, statuses = propagate(frames, create_mask(), CountingEditor(operator))
    assert set(statuses) == {FrameStatus.EDITED}
    assert (edited[2:, 40, 50, 2].astype(int) - edited[2:, 40, 50, 0] < 90).all()


def test_part_that_is_covered_in_first_frame_is_edited():
    frames = np.array([create_frame()] * 6)
    for frame, x in zip(frames, range(50, 140, 15), strict=True):
        frame[5:110, x : x + 30] = BLUE
    edited, statuses = propagate(frames, create_mask())
    assert find_red_pixels(edited).sum((1, 2)).max() == 0
    assert np.array_equal(edited[2:, :, 80:], frames[2:, :, 80:])
    assert not (edited[-1, :, :100, 2] > 150).any() and statuses[-1] is FrameStatus.EDITED


def test_moving_object_is_tracked():
    frames = [create_frame((50 + 4 * index, 40 + index)) for index in range(7)]
    edited, statuses = propagate(frames, create_mask())
    assert not find_red_pixels(edited).any() and set(statuses) == {FrameStatus.EDITED}


def test_object_is_tracked_by_color_when_its_edges_change():
    frames = np.array([create_grass_image(SHAPE)] * 2)
    frames[:, :, 90:] = 255, 255, 0  # reverses the gradient at the object's outline
    for frame, center in zip(frames, [CENTER, (125, 80)], strict=True):
        cv2.circle(frame, center, RADIUS, (235, 30, 25), -1)
    edited, statuses = propagate(frames, create_mask())
    assert not find_red_pixels(edited).any() and set(statuses) == {FrameStatus.EDITED}


def test_objects_are_tracked_independently():
    frames = [create_frame((30 + 4 * index, 40)) for index in range(4)]
    for frame in frames:
        draw_distractor(frame, (125, 85), RADIUS)
    edited, _ = propagate(frames, create_mask((30, 40)) | create_mask((125, 85)))
    assert not find_red_pixels(edited).any()


def test_object_that_outgrows_its_mask_is_reported():
    frames = [create_frame(), create_frame(), create_frame()]
    draw_distractor(frames[1], CENTER, 30)
    _, statuses = propagate(frames, create_mask())
    assert statuses == [FrameStatus.EDITED, FrameStatus.ESCAPED, FrameStatus.EDITED]


def test_object_that_returns_in_another_color_is_reported():
    frames = [create_frame(), *(create_grass_image(SHAPE) for _ in range(3)), create_frame()]
    for frame in frames[2:4]:
        cv2.circle(frame, (125, 85), RADIUS, BLUE, -1)
    _, statuses = propagate(frames, create_mask())
    assert statuses[2:] == [FrameStatus.LOST, FrameStatus.LOST, FrameStatus.EDITED]


@pytest.mark.parametrize("step_px", [0, 12, 45])
def test_object_without_rare_color_is_reported_outside_its_mask(step_px):
    frames = np.array([create_grass_image(SHAPE)] * 3)
    frames[:, 10:20] = frames[:, 60:70] = BLUE  # the object's color surrounds its mask
    for index, frame in enumerate(frames):
        cv2.circle(frame, (CENTER[0] + index * step_px, CENTER[1]), RADIUS, BLUE, -1)
    _, statuses = propagate(frames, create_mask())
    expected = FrameStatus.LOST if step_px else FrameStatus.EDITED
    assert statuses == [FrameStatus.EDITED, expected, expected]


def test_object_is_reported_when_only_static_background_has_rare_color():
    frames = np.array([create_grass_image(SHAPE)] * 2)
    frames[:, 10:20] = frames[:, 60:70] = BLUE
    frames[:, 36:44, 34:38] = 255, 255, 0
    for frame, center in zip(frames, [(52, 40), (110, 40)], strict=True):
        cv2.circle(frame, center, RADIUS, BLUE, -1)
    assert propagate(frames, create_mask())[1][1] is FrameStatus.LOST


@pytest.mark.parametrize("disturbance", ["blur", "flash", "shadow", "jump", "large occluder"])
def test_object_stays_erased_in_disturbed_frame(disturbance):
    frames = np.array([create_frame()] * 3)
    if disturbance == "blur":
        frames[1] = cv2.blur(frames[1], (9, 1))
    elif disturbance == "flash":
        frames[1] = cv2.add(frames[1], (90, 90, 90, 0))
    elif disturbance == "shadow":
        frames[1, :, 25:75] = frames[1, :, 25:75] * 0.65
    elif disturbance == "jump":
        frames[1] = np.roll(frames[1], (45, 70), (0, 1))
    else:
        frames[1, :, 75:] = cv2.resize(data.camera(), (85, 120))[..., None]
    edited, statuses = propagate(frames, create_mask())
    assert find_red_pixels(frames[1]).any() and not find_red_pixels(edited).any()
    assert set(statuses) == {FrameStatus.EDITED}


def test_other_shot_is_unedited_and_reported():
    other = cv2.resize(data.coffee(), SHAPE[::-1])
    edited, statuses = propagate([create_frame(), other, other, create_frame()], create_mask())
    assert np.array_equal(edited[1:3], [other, other])
    assert statuses[1:] == [FrameStatus.OTHER_SHOT, FrameStatus.OTHER_SHOT, FrameStatus.EDITED]
    assert np.array_equal(edited[3], edited[0]) and not find_red_pixels(edited[0]).any()


def test_each_shot_is_searched_without_mask(photo_and_mask):
    photo, mask = photo_and_mask
    mirrored = np.ascontiguousarray(photo[:, ::-1])
    editor = CountingEditor("recolor")
    (first, _, second), _ = propagate([photo, photo, mirrored], None, editor)
    assert editor.call_count == 2 and np.array_equal(second[mask], mirrored[mask])
    assert find_red_pixels(first)[mask].mean() < 0.01
    assert find_red_pixels(second)[mask[:, ::-1]].mean() < 0.01


def test_edit_follows_pan_and_is_optimized_again():
    panorama, editor = create_frame((90, 60), (120, 200)), CountingEditor()
    frames = np.array([panorama[:, x : x + 160] for x in range(0, 24, 3)])
    edited, _ = propagate(frames, create_mask((90, 60)), editor)
    assert not find_red_pixels(edited).any() and np.array_equal(edited[:, :25], frames[:, :25])
    assert editor.call_count == 2


def test_masks_return_after_leaving_view():
    panorama, keep = create_frame((20, 60), (120, 220)), np.zeros(SHAPE, np.uint8)
    keep[:, 20:] = 255
    frames = np.array([panorama[:, x : x + 160] for x in (0, 12, 24, 36, 42, 30, 18, 6, 0)])
    edited, statuses = propagate(frames, create_mask((20, 60)), keep=keep)
    assert np.array_equal(edited[-1, :, 22:], frames[-1, :, 22:])
    assert not find_red_pixels(edited[-1, :, :18]).any()
    assert statuses[4] is FrameStatus.NO_REGION


def test_fade_from_black_is_edited_in_every_visible_frame():
    frames = [(create_frame() * gain).astype(np.uint8) for gain in (0, 0.2, 0.6, 1)]
    edited, statuses = propagate(frames, create_mask())
    assert (edited[..., 0].astype(int) - edited[..., 1]).max() < 15
    assert statuses == [FrameStatus.NO_REGION, *[FrameStatus.EDITED] * 3]


@pytest.mark.parametrize("later_operator", [None, "recolor"])
def test_weaker_edit_does_not_replace_previous_one(later_operator):
    editor = CountingEditor()

    def erase_first_keyframe_only(photo, mask, keep, _):
        if editor.call_count == 0:
            return editor(photo, mask, keep, "warp")
        return editor(photo, mask * bool(later_operator), keep, "recolor")

    frames = [create_frame(), *[(create_frame() * 0.7).astype(np.uint8)] * 9]
    edited, _ = propagate(frames, create_mask(), erase_first_keyframe_only)
    assert editor.call_count == 2 and edited[-1].max() < 130  # the distractor has a white band


def test_empty_mask_leaves_frames_unchanged():
    frames = [create_grass_image(SHAPE)] * 2
    edited, statuses = propagate(frames, np.zeros(SHAPE, np.uint8))
    assert np.array_equal(edited, frames) and set(statuses) == {FrameStatus.NO_REGION}
