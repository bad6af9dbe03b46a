"""The likelihood that a region's edit passes as unedited."""

import cv2
import numpy as np

from recsal.editing.rendering import RegionEdit, render_edits
from recsal.image.roi import ImageSampler

VISIBLE_ADJUSTMENT_LEVELS = 30  # the mean change at which the confidence is 0.5
IMPLAUSIBLE_AREA_FRACTIONS = (0.25, 0.8)  # of the photo: a fill's confidence falls to 0 over these
TRANSLUCENCY_EXPONENT = 16  # an opacity of 0.9 shows the object, and scales confidence by 0.19


def estimate_edit_confidence(edit: RegionEdit, sampler: ImageSampler) -> float:
    """Return a value in [0, 1]. `sampler` is the unedited photo, at any resolution."""
    if edit.parameters.confidence is not None:
        opacity = edit.blend_weight * int(edit.mask.values.max()) / 255
        area_fraction = np.count_nonzero(edit.mask.values) / np.prod(edit.mask.roi.shape)
        area_factor = float(np.interp(area_fraction, IMPLAUSIBLE_AREA_FRACTIONS, (1, 0)))
        return edit.parameters.confidence * area_factor * opacity**TRANSLUCENCY_EXPONENT
    roi = edit.mask.roi.rescale_to(sampler.shape)
    difference = cv2.absdiff(render_edits([edit], sampler)[roi.box.slices], sampler.resample(roi))
    change_levels = max(cv2.mean(difference, edit.mask.resample(roi, cv2.BORDER_CONSTANT)))
    return 1 / (1 + (change_levels / VISIBLE_ADJUSTMENT_LEVELS) ** 2)
