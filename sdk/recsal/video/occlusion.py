"""Classification of the changes that touch the edited region.

An occluder enters the region from outside, so its colors also appear outside. Any other change in
the region is the object itself, which must stay edited.
"""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, IntArray, RgbImage
from recsal.image.morphology import KERNEL_3X3, dilate, fill_holes
from recsal.video.change_detection import (
    BINS_PER_CHANNEL,
    compute_color_histogram,
    compute_fraction,
)

CLOSING_KERNEL = np.ones((9, 9), np.uint8)  # parts of an occluder match the background by chance
OPENING_KERNEL = np.ones((5, 5), np.uint8)
BOUNDARY_TOLERANCE_PX = 2
MIN_EXTERIOR_AREA_PX = 8
MIN_EXTERIOR_FRACTION = 0.15  # of a blob; less is an object that slightly exceeds its mask
MIN_OCCLUDER_COLOR_FRACTION = 0.25  # of a blob
MIN_DISOCCLUSION_EDGE_RATIO = 1.5
HULL_RADIUS_PX = 3
MAX_HULL_MISMATCH_FRACTION = 0.03
MAX_ENCLOSED_FRACTION = 0.6  # of a patch's boundary; a more enclosed one is part of the occluder


class Occlusion(NamedTuple):
    mask: BoolMask  # occluders, and all changes that do not touch the region
    has_disocclusion: bool  # whether something that touched the region in the keyframe has left


class OcclusionDetector:
    """Accumulates the colors of occluders for as long as one touches the region."""

    def __init__(self) -> None:
        self._is_occluder_color = np.zeros(BINS_PER_CHANNEL**3, bool)

    def detect_occlusions(
        self,
        images: tuple[RgbImage, RgbImage],
        color_bins: IntArray,
        changed: BoolMask,
        region: BoolMask,
        object_mask: BoolMask,
    ) -> Occlusion:
        """Classify `changed`.

        Args:
            images: The keyframe and the aligned frame, under the same illumination.
            color_bins: The frame's histogram indices.
            changed: The pixels that differ between `images`.
            region: The edited region, at both its keyframe position and its current one.
            object_mask: Pixels that are known to show the object.
        """
        closed = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_CLOSE, CLOSING_KERNEL)
        occluders = fill_holes(closed > 0)
        labels = cv2.connectedComponents(occluders.view(np.uint8))[1]
        exterior = ~dilate(region, BOUNDARY_TOLERANCE_PX)
        object_mask, changed = object_mask.copy(), changed & ~object_mask
        has_occluder = has_disocclusion = False
        for label in np.unique(labels[occluders & region]):
            blob = labels == label
            outside = blob & changed & exterior
            if outside.sum() >= MIN_EXTERIOR_AREA_PX:
                if _is_disocclusion(images, blob, exterior):
                    occluders[blob], has_disocclusion = False, True
                    continue
                if compute_fraction(outside, blob & changed) >= MIN_EXTERIOR_FRACTION:
                    self._is_occluder_color |= compute_color_histogram(color_bins[outside]) > 0
            is_explained = self._is_occluder_color[color_bins]
            if compute_fraction(is_explained, blob & changed) < MIN_OCCLUDER_COLOR_FRACTION:
                occluders[blob] = False
                continue
            has_occluder = True
            object_mask |= _find_exposed_patches(blob & changed & ~is_explained & region, blob)
        mask = dilate(occluders, BOUNDARY_TOLERANCE_PX)
        if has_occluder:
            has_occluder_color = self._is_occluder_color[color_bins]
            _resolve_ambiguous_pixels(mask, occluders, changed, has_occluder_color, region)
        else:
            self._is_occluder_color[:] = False
        return Occlusion(mask & ~object_mask, has_disocclusion)


def _resolve_ambiguous_pixels(
    mask: BoolMask,
    occluders: BoolMask,
    changed: BoolMask,
    has_occluder_color: BoolMask,
    region: BoolMask,
) -> None:
    """Update `mask` where the object has the occluder's color, so that either may be visible.

    The occluder's outline is interpolated across those pixels, as the convex hull of its adjacent
    parts. If that hull contains other content, the parts are separate and the object is visible.
    """
    is_ambiguous = region & ~changed & has_occluder_color
    is_other_content = ~changed & ~has_occluder_color
    neighborhoods = dilate(is_ambiguous, HULL_RADIUS_PX)
    labels = cv2.connectedComponents(neighborhoods.view(np.uint8))[1]
    for label in np.unique(labels[is_ambiguous & ~occluders]):
        neighborhood, hull = labels == label, np.zeros_like(mask)
        points = cv2.findNonZero((neighborhood & changed & occluders).view(np.uint8))
        if points is not None:
            cv2.fillConvexPoly(hull.view(np.uint8), cv2.convexHull(points), (1,))
        if compute_fraction(is_other_content, hull) > MAX_HULL_MISMATCH_FRACTION:
            hull = _select_enclosed(is_ambiguous & neighborhood, occluders)
        np.copyto(mask, hull, where=is_ambiguous & neighborhood)


def _select_enclosed(mask: BoolMask, container: BoolMask) -> BoolMask:
    """Return the components of `mask` that are entirely inside `container`."""
    labels = cv2.connectedComponents(mask.view(np.uint8))[1]
    return mask & ~np.isin(labels, labels[mask & ~container])


def _is_disocclusion(images: tuple[RgbImage, RgbImage], blob: BoolMask, exterior: BoolMask) -> bool:
    """Return whether the outline of `blob` is an edge in the keyframe rather than in the frame."""
    outline = exterior & (cv2.morphologyEx(blob.view(np.uint8), cv2.MORPH_GRADIENT, KERNEL_3X3) > 0)
    keyframe_edges, frame_edges = (
        cv2.morphologyEx(image, cv2.MORPH_GRADIENT, KERNEL_3X3)[outline].sum() for image in images
    )
    return bool(keyframe_edges > MIN_DISOCCLUSION_EDGE_RATIO * frame_edges)


def _find_exposed_patches(unexplained: BoolMask, blob: BoolMask) -> BoolMask:
    """Return the large patches of `unexplained` that the rest of `blob` does not enclose."""
    opened = cv2.morphologyEx(unexplained.view(np.uint8), cv2.MORPH_OPEN, OPENING_KERNEL)
    label_count, labels = cv2.connectedComponents(opened)
    exposed = np.zeros_like(blob)
    for label in range(1, label_count):
        patch = dilate(labels == label, 1)
        boundary = dilate(patch, BOUNDARY_TOLERANCE_PX) & ~patch
        if compute_fraction(blob, boundary) < MAX_ENCLOSED_FRACTION:
            exposed |= patch
    return exposed
