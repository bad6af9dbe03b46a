"""Verification that a tracked object is still in its region."""

import numpy as np

from recsal.array_types import BoolMask, RgbImage
from recsal.video.change_detection import compute_fraction
from recsal.video.faint_motion import FaintChanges
from recsal.video.object_template import create_template
from recsal.video.report import FrameStatus
from recsal.video.template_search import detect_template

MAX_CHANGED_FRACTION = 0.08  # of a region that counts as unchanged
MIN_HIDDEN_FRACTION = 0.4  # of an object that is not found because it is occluded or out of view
MIN_CANDIDATE_AREA_RATIO = 0.05  # of the region: the least exterior change that may be the object
MIN_VACATED_FRACTION = 0.25  # of a region whose content is searched for elsewhere
MIN_DISPLACED_FRACTION = 0.1  # of that content: changed pixels outside the regions


def detect_displacement(
    keyframe: RgbImage, image: RgbImage, region: BoolMask, changed: BoolMask, exterior: BoolMask
) -> bool:
    """Return whether the part of `region` that changed since `keyframe` is now in `exterior`."""
    exterior_changed = changed & exterior
    if compute_fraction(changed, region) < MIN_VACATED_FRACTION or not exterior_changed.any():
        return False
    template = create_template(keyframe, region & changed)
    if (position := detect_template(template, image)) is None:
        return False
    footprint = template.render_mask(template.mask, position, region.shape)
    return compute_fraction(exterior_changed, footprint) > MIN_DISPLACED_FRACTION


class PresenceMonitor:
    """Holds whether one object can be accounted for. Its state outlasts keyframes.

    An object that is not found is harmless while nothing changes outside the edited regions.
    After such a change it is lost until it is found again.
    """

    def __init__(self) -> None:
        self.status = FrameStatus.EDITED
        self.is_missing = False
        self._is_in_keyframe = True
        self._is_displaced = False

    def set_keyframe(self, *, has_new_template: bool) -> None:
        if has_new_template:
            self.set_found()
        self._is_in_keyframe = not self.is_missing

    def set_found(self) -> None:
        self.status, self.is_missing, self._is_displaced = FrameStatus.EDITED, False, False

    def set_lost(self) -> None:
        self.status, self.is_missing = FrameStatus.LOST, True

    def update_faint_motion(
        self, changes: FaintChanges, region: BoolMask | None, exterior: BoolMask
    ) -> bool:
        """Return whether the object is displaced. `region` is None if its motion is tracked.

        A faint template also matches the background, so only an unchanged region ends this state.
        """
        if region is None:
            self._is_displaced = False
        elif not self._is_displaced:
            self._is_displaced = changes.detect_displacement(region, exterior)
        elif self._is_in_keyframe and not changes.is_vacated(region):
            self._is_displaced = False
        if self._is_displaced:
            self.set_lost()
        return self._is_displaced

    def update_unmatched(
        self,
        region: BoolMask,
        changed: BoolMask,
        exterior_changed: BoolMask,
        occluded_fraction: float,
        out_of_view_fraction: float,
    ) -> None:
        """Classify a frame in which no template matches. The fractions are of the object."""
        if self._is_in_keyframe and compute_fraction(changed, region) < MAX_CHANGED_FRACTION:
            self.set_found()
            return
        self.is_missing = True
        if self.status is FrameStatus.LOST:
            return
        if out_of_view_fraction > MIN_HIDDEN_FRACTION:
            self.status = FrameStatus.NO_REGION
        elif occluded_fraction > MIN_HIDDEN_FRACTION:
            self.status = FrameStatus.OCCLUDED
        elif np.count_nonzero(exterior_changed) > MIN_CANDIDATE_AREA_RATIO * region.sum():
            self.status = FrameStatus.LOST
        else:
            self.status = FrameStatus.EDITED
