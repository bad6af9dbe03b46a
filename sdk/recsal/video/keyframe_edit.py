"""An edit that is optimized on a keyframe and replayed on the frames after it."""

from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, CoverageMask, Pixels
from recsal.editing.result import Edit
from recsal.image.color import ColorSpace
from recsal.image.geometry import compute_bounding_box
from recsal.image.resize import resize
from recsal.image.roi import Roi
from recsal.photo import Photo
from recsal.video.change_detection import estimate_illumination
from recsal.video.frame_analysis import FrameAnalysis
from recsal.video.motion_estimation import (
    IDENTITY_TRANSFORM,
    Transform,
    align_image,
    create_translation,
    rescale_transform,
    warp_mask,
)

INTERPOLATION_MARGIN_PX = 2
OCCLUSION_THRESHOLD = 128  # of 255


class RenderedPatch(NamedTuple):
    source: Pixels
    edited: Pixels
    mask: BoolMask


def create_photo(pixels: Pixels, space: ColorSpace) -> Photo:
    photo = Photo(pixels)
    photo.space = space
    return photo


class KeyframeEdit:
    """Replays `edit` of `keyframe`. `regions` holds each object's mask at the analysis size."""

    def __init__(
        self, keyframe: Pixels, space: ColorSpace, edit: Edit, regions: list[BoolMask]
    ) -> None:
        self._keyframe, self._space, self._edit = keyframe, space, edit
        shape = edit.mask.shape
        bounds = Roi(compute_bounding_box(edit.mask.view(np.uint8)), shape)
        self._box = bounds.expand(INTERPOLATION_MARGIN_PX).box
        self._mask = edit.mask[self._box.slices]
        self._scale = shape[1] / regions[0].shape[1]
        # The edit can exceed the masks by a margin, so each pixel goes with the nearest object.
        distances = [
            cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) for mask in regions
        ]
        indices = np.argmin(distances, 0).astype(np.uint8)
        indices = cv2.resize(indices, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        self._object_indices = indices[self._box.slices]
        self._previous_patches: dict[tuple[int, ...], RenderedPatch] = {}
        # From this edit's keyframe to the latest one.
        self._camera_motion, self._offsets = IDENTITY_TRANSFORM, np.zeros((len(regions), 2), int)

    def rebase(self, motion: Transform, offsets: list[tuple[int, int]]) -> None:
        """Accept analyses that refer to a later keyframe, which has this motion and offsets."""
        self._camera_motion = motion @ self._camera_motion
        self._offsets += offsets[: len(self._offsets)]

    def render_frame(self, frame: Pixels, analysis: FrameAnalysis) -> Pixels:
        """Return an edited copy of `frame`, or `frame` itself if the edit changes nothing."""
        camera_motion = rescale_transform(analysis.motion @ self._camera_motion, self._scale)
        offsets = self._offsets + analysis.offsets[: len(self._offsets)]
        occlusion_mask = None
        if analysis.occlusion_mask.any():
            occluded = warp_mask(analysis.occlusion_mask, np.linalg.inv(self._camera_motion))
            occlusion_mask = resize(occluded * np.uint8(255), frame.shape[:2])
        result, patches = frame, {}
        # Static objects come first, so that the edit of a moving one cannot copy them.
        for offset in sorted(np.unique(offsets, axis=0), key=any):
            indices = tuple(np.flatnonzero((offsets == offset).all(1)).tolist())
            shift = create_translation(*np.rint(offset * self._scale))
            mask = self._mask & np.isin(self._object_indices, indices)
            patch = self._render_patch(result, camera_motion, shift, mask, occlusion_mask)
            patch = _limit_temporal_change(patch, self._previous_patches.get(indices))
            patches[indices] = patch
            if cv2.norm(patch.edited, patch.source, cv2.NORM_INF, patch.mask.view(np.uint8)):
                result = self._composite_patch(result, patch, camera_motion @ shift)
        self._previous_patches = patches
        return result

    def _render_patch(
        self,
        frame: Pixels,
        camera_motion: Transform,
        shift: Transform,
        mask: BoolMask,
        occlusion_mask: CoverageMask | None,
    ) -> RenderedPatch:
        """Replay the edit on `frame`, aligned so that the object is at its keyframe position."""
        aligned = unoccluded = align_image(frame, camera_motion @ shift, self._keyframe)
        if occlusion_mask is not None:
            # The keyframe replaces occluders, which an erasing edit would otherwise copy.
            illumination = estimate_illumination(self._keyframe, align_image(frame, camera_motion))
            background = align_image(cv2.transform(self._keyframe, illumination), shift)
            occlusion_mask = align_image(occlusion_mask, shift)
            unoccluded = cv2.copyTo(background, occlusion_mask, aligned.copy())
            mask = mask & (occlusion_mask[self._box.slices] < OCCLUSION_THRESHOLD)
        photo = create_photo(unoccluded, self._space)
        edited = self._edit.recipe.replay(photo, strength=self._edit.strength).image
        return RenderedPatch(aligned[self._box.slices].copy(), edited[self._box.slices], mask)

    def _composite_patch(self, frame: Pixels, patch: RenderedPatch, motion: Transform) -> Pixels:
        result = frame.copy()
        if np.array_equal(motion, IDENTITY_TRANSFORM):
            cv2.copyTo(patch.edited, patch.mask.view(np.uint8), result[self._box.slices])
            return result
        matrix, size = (motion @ create_translation(*self._box[:2]))[:2], frame.shape[1::-1]
        pixels = cv2.warpAffine(patch.edited, matrix, size, borderMode=cv2.BORDER_REPLICATE)
        return cv2.copyTo(pixels, cv2.warpAffine(patch.mask * np.uint8(255), matrix, size), result)


def _limit_temporal_change(patch: RenderedPatch, previous: RenderedPatch | None) -> RenderedPatch:
    """Return `patch`, changing no more from `previous` than its source did.

    An edit can amplify noise, or copy it from a noisier area, which would flicker.
    """
    if previous is None or not (overlap := patch.mask & previous.mask).any():
        return patch
    source_change = cv2.norm(patch.source, previous.source, cv2.NORM_L1, overlap.view(np.uint8))
    edited_change = cv2.norm(patch.edited, previous.edited, cv2.NORM_L1, overlap.view(np.uint8))
    if edited_change <= source_change:
        return patch
    difference = cv2.subtract(patch.edited, previous.edited, dtype=cv2.CV_32F)
    step = (difference * np.float32(source_change / edited_change)).astype(np.int32)  # toward 0
    limited = (previous.edited + step).astype(patch.edited.dtype)
    return patch._replace(edited=cv2.copyTo(limited, overlap.view(np.uint8), patch.edited.copy()))
