"""Comparison of a frame with the keyframe, at a reduced resolution."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, RgbImage
from recsal.image.morphology import dilate
from recsal.video.change_detection import (
    compute_color_bins,
    compute_color_histogram,
    compute_fraction,
    detect_changes,
    estimate_illumination,
    normalize_illumination,
)
from recsal.video.faint_motion import detect_faint_changes
from recsal.video.motion_estimation import (
    FLOW_WINDOW_PX,
    IDENTITY_TRANSFORM,
    MotionEstimator,
    Transform,
    align_image,
    compute_max_displacement,
    create_translation,
    warp_mask,
)
from recsal.video.object_tracking import TrackedObject
from recsal.video.occlusion import OcclusionDetector

MAX_CHANGED_FRACTION = 0.6  # of a frame that registers only with the previous frame
# Limits of a keyframe's validity.
MAX_DISPLACEMENT_RATIO = 0.08  # of the frame's long side
MAX_GAIN_RATIO = 1.25
MAX_NEW_AREA_FRACTION = 0.03
MAX_NEW_COLOR_FRACTION = 0.1
MAX_KEYFRAME_OCCLUDED_FRACTION = 0.02  # an occluder in a keyframe would be edited as the object


class FrameAnalysis(NamedTuple):
    motion: Transform  # of the camera, from the keyframe to the frame
    offsets: list[tuple[int, int]]  # of each object, in keyframe coordinates
    occlusion_mask: BoolMask  # in keyframe coordinates
    is_in_view: bool  # whether any part of the region is in the frame
    gain: float = 1  # the brightness relative to the keyframe
    occluded_fraction: float = 0  # of the region
    new_color_fraction: float = 0  # of the region: colors that it did not have in the keyframe
    new_area_fraction: float = 0  # of the region: outside the keyframe's view
    has_disocclusion: bool = False
    has_escaped: bool = False  # whether a part of an object is outside its region

    @property
    def has_new_content(self) -> bool:
        """Whether the region shows something that the keyframe's edit was not optimized for."""
        return self.new_area_fraction > MAX_NEW_AREA_FRACTION or (
            self._can_be_keyframe
            and (self.has_disocclusion or self.new_color_fraction > MAX_NEW_COLOR_FRACTION)
        )

    @property
    def has_new_surroundings(self) -> bool:
        """Whether the brightness or the displacement from the keyframe exceeds its limit."""
        shape = self.occlusion_mask.shape
        displacement = max(
            [compute_max_displacement(self.motion, shape), *(np.hypot(*xy) for xy in self.offsets)]
        )
        return self._can_be_keyframe and (
            displacement > MAX_DISPLACEMENT_RATIO * max(shape)
            or not 1 / MAX_GAIN_RATIO < self.gain < MAX_GAIN_RATIO
        )

    @property
    def _can_be_keyframe(self) -> bool:
        return self.occluded_fraction <= MAX_KEYFRAME_OCCLUDED_FRACTION and not self.has_escaped


class FrameAnalyzer:
    """Holds a keyframe's analysis image. `objects` must have that image as their keyframe."""

    def __init__(self, image: RgbImage, objects: list[TrackedObject]) -> None:
        self._image, self._objects = image, objects
        self._region = np.zeros(image.shape[:2], bool)
        for tracked in objects:
            self._region |= tracked.keyframe_region
        self._color_bins = compute_color_bins(image)
        self._is_region_color = compute_color_histogram(self._color_bins[self._region]) > 0
        self._estimator = MotionEstimator(image, dilate(self._region, FLOW_WINDOW_PX // 2))
        self._occlusion_detector = OcclusionDetector()
        self._previous_image: RgbImage | None = image  # None if that frame did not register
        self._motion = IDENTITY_TRANSFORM

    def create_keyframe_analysis(self) -> FrameAnalysis:
        offsets = [tracked.offset for tracked in self._objects]
        occlusion_mask = np.zeros_like(self._region)
        return FrameAnalysis(IDENTITY_TRANSFORM, offsets, occlusion_mask, bool(self._region.any()))

    def analyze_frame(self, image: RgbImage) -> FrameAnalysis | None:
        """Track the camera and the objects. Return None if `image` is from another shot."""
        previous_image, self._previous_image = self._previous_image, None
        motion = self._estimator.estimate_motion(image, self._motion)
        is_chained = motion is None
        if motion is None and previous_image is not None:
            estimator = MotionEstimator(previous_image, np.zeros_like(self._region))
            step = estimator.estimate_motion(image, IDENTITY_TRANSFORM)
            motion = None if step is None else step @ self._motion
        if motion is None and not np.array_equal(self._motion, IDENTITY_TRANSFORM):
            motion = self._estimator.estimate_motion(image, IDENTITY_TRANSFORM)
        if motion is None:
            return None

        illumination = estimate_illumination(self._image, align_image(image, motion))
        expected = np.asarray(cv2.transform(self._image, illumination), np.uint8)
        aligned = align_image(image, motion, expected)
        changed = detect_changes(expected, aligned)
        if is_chained and changed.mean() > MAX_CHANGED_FRACTION:
            return None
        self._previous_image, self._motion = image, motion
        normalized = normalize_illumination(aligned, illumination)
        analysis = self._classify_changes(normalized, changed)
        exterior = ~(self._region | self._render_regions())
        faint_changes = detect_faint_changes(self._image, normalized)
        for tracked in self._objects:
            if not tracked.update_faint_motion(faint_changes, exterior):
                tracked.update_presence(
                    (self._image, normalized), changed, exterior, analysis.occlusion_mask
                )
        gain = (sum(cv2.mean(expected)) + 1) / (sum(cv2.mean(self._image)) + 1)
        area, new_area = 0, 0
        for tracked in self._objects:
            region = tracked.render_region(motion)
            transform = motion @ create_translation(*tracked.offset)
            area += int(region.sum())
            new_area += int((region & ~warp_mask(np.ones_like(region), transform)).sum())
        return analysis._replace(
            motion=motion, gain=gain, is_in_view=area > 0, new_area_fraction=new_area / max(area, 1)
        )

    def estimate_motion_from_objects(self, image: RgbImage) -> Transform | None:
        """Return the camera motion that puts an object where an unregistered `image` shows it."""
        aligned = align_image(image, self._motion)
        for tracked in self._objects:
            if (translation := tracked.find_translation(aligned)) is not None:
                return np.asarray(self._motion @ translation)
        return None

    def _render_regions(self) -> BoolMask:
        """Return the union of the regions at their tracked positions, in keyframe coordinates."""
        union = np.zeros_like(self._region)
        for tracked in self._objects:
            union |= tracked.render_region(IDENTITY_TRANSFORM)
        return union

    def _classify_changes(self, image: RgbImage, changed: BoolMask) -> FrameAnalysis:
        for tracked in self._objects:
            tracked.update_offset(image, changed)
        analysis = self.create_keyframe_analysis()
        if not changed.any():
            return analysis
        bins = compute_color_bins(image)
        region, object_mask = self._render_regions(), np.zeros_like(changed)
        has_escaped = False
        for tracked in self._objects:
            observation = tracked.locate_pixels(image, (self._color_bins, bins), changed & ~region)
            object_mask |= observation.object_mask
            has_escaped |= observation.has_escaped
        occlusion = self._occlusion_detector.detect_occlusions(
            (self._image, image), bins, changed, region | self._region, object_mask
        )
        has_new_color = changed & ~occlusion.mask & ~self._is_region_color[bins]
        return analysis._replace(
            occlusion_mask=occlusion.mask,
            occluded_fraction=compute_fraction(occlusion.mask, region),
            new_color_fraction=compute_fraction(has_new_color, region),
            has_disocclusion=occlusion.has_disocclusion,
            has_escaped=has_escaped,
        )
