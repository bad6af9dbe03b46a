"""Keyframe selection, and the result of the edit in each frame."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import CoverageMask, DoubleArray, Pixels, RgbImage
from recsal.editing.result import Edit
from recsal.image.color import ColorSpace
from recsal.image.geometry import limit_shape
from recsal.photo import Photo
from recsal.video.change_detection import compute_fraction
from recsal.video.frame_analysis import FrameAnalysis, FrameAnalyzer
from recsal.video.keyframe_edit import KeyframeEdit, create_photo
from recsal.video.motion_estimation import IDENTITY_TRANSFORM, Transform, rescale_transform
from recsal.video.object_tracking import TrackedObject, create_tracked_objects
from recsal.video.report import FrameStatus

# (keyframe, mask or None to detect one, protected mask, operator or None for the caller's choice)
type Editor = Callable[[Photo, CoverageMask | None, CoverageMask | None, str | None], Edit]

ANALYSIS_SIDE_PX = 480
MAX_BLANK_RANGE_LEVELS = 24  # of 255
CROSSFADE_FRAME_COUNT = 8
MAX_OCCLUDED_FRACTION = 0.5  # of the region, in a frame that counts as edited
MIN_EDITED_AREA_RATIO = 0.8  # an edit that covers less of the mask does not replace the previous
ERASING_OPERATOR = "warp"


class FrameResult(NamedTuple):
    pixels: Pixels  # the input array itself if nothing changed
    status: FrameStatus


class EditPropagator:
    """Edits consecutive (H, W, 3) uint8 or uint16 frames in `space`.

    `mask` and `protected_mask` refer to the first frame that is not blank. If `mask` is None,
    `editor` detects one in each shot.
    """

    def __init__(
        self,
        editor: Editor,
        mask: CoverageMask | None,
        protected_mask: CoverageMask | None = None,
        space: ColorSpace | None = None,
    ) -> None:
        self._editor, self._mask, self._protected_mask = editor, mask, protected_mask
        self._space = space or ColorSpace(3)
        self._analyzer: FrameAnalyzer | None = None
        self._objects: list[TrackedObject] = []
        self._reset_shot()

    def edit_frame(self, frame: Pixels) -> FrameResult:
        shape = limit_shape(frame.shape[:2], ANALYSIS_SIDE_PX)
        image = create_photo(frame, self._space).create_preview(shape)
        analyzer = self._analyzer
        analysis = analyzer.analyze_frame(image) if analyzer else None
        if analysis is None:
            if np.ptp(image.reshape(-1, 3), 0).max() < MAX_BLANK_RANGE_LEVELS:
                return FrameResult(frame, FrameStatus.NO_REGION)
            motion = analyzer.estimate_motion_from_objects(image) if analyzer else None
            if motion is None:
                if analyzer and self._mask is not None:
                    return FrameResult(frame, FrameStatus.OTHER_SHOT)
                self._reset_shot()
                if self._mask is not None:
                    self._objects = create_tracked_objects(self._mask, shape)
                motion = IDENTITY_TRANSFORM
            analysis = self._set_keyframe(frame, image, motion, crossfade=False)
        elif analysis.has_new_content or analysis.has_new_surroundings:
            crossfade = not analysis.has_new_content
            analysis = self._set_keyframe(frame, image, analysis.motion, crossfade=crossfade)

        pixels = self._render_frame(frame, analysis, frame.shape[1] / shape[1])
        statuses = {tracked.presence.status for tracked in self._objects}
        return FrameResult(pixels, _classify_frame(analysis, statuses, pixels is not frame))

    def _reset_shot(self) -> None:
        self._objects = []
        self._camera_motion = IDENTITY_TRANSFORM  # from the first keyframe to the latest one
        self._edits: list[KeyframeEdit] = []  # two during a crossfade, the newer one last
        self._edit_age = 0  # in frames
        self._fractions = np.zeros(2)  # of the mask, edited and erased by the newest edit
        self._operator: str | None = None

    def _set_keyframe(
        self, frame: Pixels, image: RgbImage, motion: Transform, *, crossfade: bool
    ) -> FrameAnalysis:
        """Optimize the edit on `frame`, which is at `motion` from the previous keyframe."""
        for keyframe_edit in self._edits:
            keyframe_edit.rebase(motion, [tracked.offset for tracked in self._objects])
        self._camera_motion = motion @ self._camera_motion
        coverage = np.zeros(frame.shape[:2], np.uint8)
        for tracked in self._objects:
            np.maximum(coverage, tracked.render_coverage(motion), out=coverage)
            tracked.set_keyframe(image, motion)

        photo = create_photo(frame, self._space)
        protected_mask = self._warp_protected_mask(
            IDENTITY_TRANSFORM, frame.shape[1] / image.shape[1]
        )
        edit = None
        if self._mask is None:
            edit = self._editor(photo, None, protected_mask, None)
            self._add_detected_objects(edit, image)
            if coverage.any() and compute_fraction(edit.mask, coverage > 0) < MIN_EDITED_AREA_RATIO:
                coverage[edit.mask], edit = 255, None
        if edit is None and coverage.any():
            edit = self._editor(photo, coverage, protected_mask, self._operator)

        if edit and edit.mask.any():
            fractions = _compute_edited_fractions(edit, coverage)
            if not coverage.any() or (fractions >= MIN_EDITED_AREA_RATIO * self._fractions).all():
                regions = [tracked.keyframe_region for tracked in self._objects]
                outgoing = self._edits[-1:] if crossfade else []
                self._edits = [*outgoing, KeyframeEdit(frame, self._space, edit, regions)]
                self._edit_age, self._fractions = 0, fractions
                self._operator = self._select_next_operator(edit)
        self._analyzer = FrameAnalyzer(image, self._objects)
        return self._analyzer.create_keyframe_analysis()

    def _add_detected_objects(self, edit: Edit, image: RgbImage) -> None:
        for detected in create_tracked_objects(edit.mask * np.uint8(255), image.shape[:2]):
            regions = (tracked.keyframe_region for tracked in self._objects)
            if not any((region & detected.keyframe_region).any() for region in regions):
                detected.set_keyframe(image, IDENTITY_TRANSFORM)
                self._objects.append(detected)

    def _select_next_operator(self, edit: Edit) -> str | None:
        """Return an operator that keeps an erased object erased, and erases no detected one."""
        operators = [region.operator for region in edit.regions if region.operator]
        if self._mask is None:
            return operators[0]
        return ERASING_OPERATOR if set(operators) == {ERASING_OPERATOR} else None

    def _render_frame(self, frame: Pixels, analysis: FrameAnalysis, scale: float) -> Pixels:
        self._edit_age += 1
        if self._edit_age >= CROSSFADE_FRAME_COUNT:
            self._edits = self._edits[-1:]
        if not self._edits or not analysis.is_in_view:
            return frame
        *outgoing, pixels = (edit.render_frame(frame, analysis) for edit in self._edits)
        if outgoing:
            weight = self._edit_age / CROSSFADE_FRAME_COUNT
            pixels = cv2.addWeighted(pixels, weight, outgoing[0], 1 - weight, 0)
        protected_mask = self._warp_protected_mask(analysis.motion, scale)
        if protected_mask is not None and pixels is not frame:
            cv2.copyTo(frame, (protected_mask == 255).view(np.uint8), pixels)
        return pixels

    def _warp_protected_mask(self, motion: Transform, scale: float) -> CoverageMask | None:
        if self._protected_mask is None:
            return None
        matrix = rescale_transform(motion @ self._camera_motion, scale)[:2]
        size = self._protected_mask.shape[::-1]
        return np.asarray(cv2.warpAffine(self._protected_mask, matrix, size), np.uint8)


def _compute_edited_fractions(edit: Edit, coverage: CoverageMask) -> DoubleArray:
    """Return the fractions of `coverage` that `edit` changes and that it erases."""
    erased = np.zeros_like(edit.mask)
    for region in edit.regions:
        if region.operator == ERASING_OPERATOR:
            erased[region.box.slices] |= region.coverage.values > 0
    return np.array([compute_fraction(mask, coverage > 0) for mask in (edit.mask, erased)])


def _classify_frame(
    analysis: FrameAnalysis, object_statuses: set[FrameStatus], is_changed: bool
) -> FrameStatus:
    if analysis.has_escaped:
        return FrameStatus.ESCAPED
    if FrameStatus.LOST in object_statuses:
        return FrameStatus.LOST
    if not analysis.is_in_view or object_statuses == {FrameStatus.NO_REGION}:
        return FrameStatus.NO_REGION
    is_hidden = (
        FrameStatus.OCCLUDED in object_statuses and FrameStatus.EDITED not in object_statuses
    )
    if is_hidden or analysis.occluded_fraction > MAX_OCCLUDED_FRACTION:
        return FrameStatus.OCCLUDED
    return FrameStatus.EDITED if is_changed else FrameStatus.UNCHANGED
