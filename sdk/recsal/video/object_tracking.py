"""The position of each masked object relative to the current keyframe."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, CoverageMask, IntArray, RgbImage
from recsal.image.geometry import Shape, compute_bounding_box
from recsal.image.morphology import KERNEL_3X3, compute_inscribed_radius, dilate
from recsal.image.resize import resize
from recsal.video.change_detection import (
    BINS_PER_CHANNEL,
    compute_color_histogram,
    compute_fraction,
)
from recsal.video.faint_motion import FaintChanges
from recsal.video.motion_estimation import (
    IDENTITY_TRANSFORM,
    Transform,
    create_translation,
    rescale_transform,
    warp_mask,
)
from recsal.video.object_presence import PresenceMonitor, detect_displacement
from recsal.video.object_template import (
    ObjectTemplate,
    Position,
    extract_template,
)
from recsal.video.template_search import (
    MIN_MATCH_FRACTION,
    compute_match_fraction,
    detect_template,
    track_template,
)

GROUPING_RADIUS_PX = 8  # mask components closer than twice this move together
MAX_OBJECT_COUNT = 8  # a mask with more components moves as one
STATIONARY_MATCH_FRACTION = 0.97  # above this, the search is skipped
INTACT_MATCH_FRACTION = 0.8
MIN_TEMPLATE_AREA_RATIO = 0.6  # a smaller template does not replace the previous one
MAX_FOREIGN_COUNT_RATIO = 0.1  # of a color's count in the object
MIN_FOREIGN_DISTANCE_PX = 8
SLIVER_WIDTH_PX = 2
MIN_ESCAPED_AREA_RATIO = 0.15  # of the object's area


class Observation(NamedTuple):
    """An object in a frame that is aligned with the keyframe."""

    region: BoolMask  # its mask at the tracked position
    object_mask: BoolMask  # the pixels of `region` that are known to show it
    has_escaped: bool  # whether a part of it is outside `region`


class TrackedObject:
    """A component of the mask. Positions and masks are at the analysis resolution.

    The original coverage is transformed once per keyframe, so a part that leaves the view returns.
    """

    def __init__(self, coverage: CoverageMask, analysis_shape: Shape) -> None:
        box = compute_bounding_box(coverage)
        self._coverage, self._shape = coverage[box.slices].copy(), coverage.shape
        self._scale = coverage.shape[1] / analysis_shape[1]
        self._coverage_transform = create_translation(*box[:2])
        self._original_region = resize(coverage, analysis_shape) > 0
        self._keyframe_transform = IDENTITY_TRANSFORM
        self.keyframe_region = self._original_region
        self.offset = self._velocity = (0, 0)  # from the keyframe position
        self.template: ObjectTemplate | None = None
        self.presence = PresenceMonitor()
        self._template_origin = np.ones(3)  # in the coordinates of `_original_region`
        # For each color, its largest count on anything else that moved.
        self._foreign_histogram = np.zeros(BINS_PER_CHANNEL**3, np.float32)

    def render_region(self, motion: Transform) -> BoolMask:
        """Return the region in a frame whose camera motion from the keyframe is `motion`."""
        return warp_mask(self._original_region, self._compose_transform(motion))

    def render_coverage(self, motion: Transform) -> CoverageMask:
        """Return the same as `render_region`, as coverage at the frame's resolution."""
        transform = rescale_transform(self._compose_transform(motion), self._scale)
        matrix = (transform @ self._coverage_transform)[:2]
        return np.asarray(cv2.warpAffine(self._coverage, matrix, self._shape[::-1]), np.uint8)

    def set_keyframe(self, image: RgbImage, motion: Transform) -> None:
        """Make `image`, at `motion` from the previous keyframe, the reference."""
        self.keyframe_region = self.render_region(motion)
        self._keyframe_transform, self.offset = self._compose_transform(motion), (0, 0)
        previous_template = self.template
        # The first template of a missing object would show the background.
        can_extract = self.template is not None or not self.presence.is_missing
        if can_extract and (extracted := extract_template(image, self.keyframe_region)):
            template, position = extracted
            previous_area = self.template.mask.sum() if self.template else 0
            if template.mask.sum() >= MIN_TEMPLATE_AREA_RATIO * previous_area:
                self.template = template
                self._template_origin = np.linalg.solve(self._keyframe_transform, (*position, 1))
        self.presence.set_keyframe(has_new_template=self.template is not previous_template)

    def update_offset(self, image: RgbImage, changed: BoolMask) -> None:
        """Search the aligned `image` unless the object is still at its previous position."""
        if self.template is None:
            return
        x, y = self._get_position()
        predicted, self._velocity = (x + self._velocity[0], y + self._velocity[1]), (0, 0)
        if self.template.match_pixels(image, (x, y))[1] > STATIONARY_MATCH_FRACTION:
            return
        colors = self._select_object_colors(self.template)
        if position := track_template(self.template, image, changed, colors, (x, y), predicted):
            self._velocity = position[0] - x, position[1] - y
            self.offset = self.offset[0] + self._velocity[0], self.offset[1] + self._velocity[1]

    def find_translation(self, image: RgbImage) -> Transform | None:
        """Return the translation from the tracked position to the object in any `image`."""
        position = detect_template(self.template, image) if self.template else None
        return position and create_translation(*np.subtract(position, self._get_position()))

    def locate_pixels(
        self, image: RgbImage, color_bins: tuple[IntArray, IntArray], changed: BoolMask
    ) -> Observation:
        """Locate the object's pixels in the aligned `image`.

        `color_bins` holds the histogram indices of the keyframe and of `image`. `changed` excludes
        the regions of all objects.
        """
        region = self.render_region(IDENTITY_TRANSFORM)
        if self.template is None:
            return Observation(region, np.zeros_like(region), has_escaped=False)
        keyframe_bins, bins = color_bins
        position, histogram = self._get_position(), self.template.color_histogram
        matches, match_fraction = self.template.match_pixels(image, position)
        radius = max(compute_inscribed_radius(region.view(np.uint8)), MIN_FOREIGN_DISTANCE_PX)
        is_near = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3) <= radius
        if match_fraction >= INTACT_MATCH_FRACTION:
            foreign_counts = compute_color_histogram(bins[changed & ~is_near])
            np.maximum(self._foreign_histogram, foreign_counts, out=self._foreign_histogram)

        has_object_color = self._select_object_colors(self.template)[bins]
        object_mask = (
            cv2.morphologyEx(has_object_color.view(np.uint8), cv2.MORPH_OPEN, KERNEL_3X3) > 0
        )
        escaped = object_mask & changed & ~dilate(region, 1) & (histogram[keyframe_bins] == 0)
        render_mask = partial(self.template.render_mask, position=position, shape=region.shape)
        # The opening removes the slivers that are visible beside an occluder.
        object_mask |= has_object_color & dilate(
            render_mask(self.template.mask) | object_mask, SLIVER_WIDTH_PX
        )
        object_mask |= (histogram[bins] == 0) & render_mask(
            self.template.match_shaded_pixels(image, position)
        )
        if self.offset != (0, 0) and match_fraction >= MIN_MATCH_FRACTION:
            object_mask |= render_mask(matches)
        has_escaped = escaped.sum() > MIN_ESCAPED_AREA_RATIO * self.template.mask.sum()
        return Observation(region, object_mask & region, bool(has_escaped))

    def update_faint_motion(self, changes: FaintChanges, exterior: BoolMask) -> bool:
        """Return whether the object is lost because it moved without being tracked."""
        region = self.keyframe_region if self.offset == (0, 0) else None
        return self.presence.update_faint_motion(changes, region, exterior)

    def update_presence(
        self,
        images: tuple[RgbImage, RgbImage],
        changed: BoolMask,
        exterior: BoolMask,
        occlusion_mask: BoolMask,
    ) -> None:
        """Verify the object's position. `images` holds the keyframe and the aligned frame."""
        image, region = images[1], self.render_region(IDENTITY_TRANSFORM)
        # The template may show static background, and a vacated region resembles an occluder.
        if self.offset == (0, 0) and detect_displacement(*images, region, changed, exterior):
            self.presence.set_lost()
            return
        occluded_fraction = out_of_view_fraction = 0.0
        if template := self.template:
            position = self._get_position()
            footprint = template.render_mask(template.mask, position, region.shape)
            if compute_match_fraction(template, image, position) >= MIN_MATCH_FRACTION:
                self.presence.set_found()
                return
            shaded = template.match_shaded_pixels(image, position)
            if compute_fraction(shaded, template.mask) >= MIN_MATCH_FRACTION:
                self.presence.set_found()
                return
            occluded_fraction = compute_fraction(occlusion_mask, footprint)
            out_of_view_fraction = 1 - footprint.sum() / template.mask.sum()
            region = footprint
        self.presence.update_unmatched(
            region, changed, changed & exterior, occluded_fraction, out_of_view_fraction
        )

    def _select_object_colors(self, template: ObjectTemplate) -> BoolMask:
        """Return the histogram bins of the colors that only this object has shown."""
        return self._foreign_histogram < MAX_FOREIGN_COUNT_RATIO * template.color_histogram

    def _compose_transform(self, motion: Transform) -> Transform:
        return np.asarray(motion @ create_translation(*self.offset) @ self._keyframe_transform)

    def _get_position(self) -> Position:
        x, y, _ = self._compose_transform(IDENTITY_TRANSFORM) @ self._template_origin
        return round(x), round(y)


def create_tracked_objects(coverage: CoverageMask, analysis_shape: Shape) -> list[TrackedObject]:
    """Split `coverage` into groups of nearby components."""
    # Dilating before the resize keeps components that are thinner than an analysis pixel.
    side = 2 * round(coverage.shape[1] / analysis_shape[1]) + 1
    thickened = cv2.dilate((coverage > 0) * np.uint8(255), np.ones((side, side), np.uint8))
    groups = dilate(resize(thickened, analysis_shape) > 0, GROUPING_RADIUS_PX)
    label_count, labels = cv2.connectedComponents(groups.view(np.uint8), ltype=cv2.CV_16U)
    if label_count > MAX_OBJECT_COUNT + 1:
        return [TrackedObject(coverage, analysis_shape)]
    labels = cv2.resize(labels, coverage.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return [
        TrackedObject(coverage * (labels == label), analysis_shape)
        for label in range(1, label_count)
    ]
