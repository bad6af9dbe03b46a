"""A thumbnail by which a recipe recognizes its photo at any size, compression or exposure."""

import cv2
import numpy as np
from numpy.typing import NDArray

from recsal.image.morphology import blur_masked
from recsal.image.resize import resize
from recsal.image.roi import ImageSampler, RoiArray
from recsal.photo import Photo

type Fingerprint = NDArray[np.uint8]
"""Luma of `FINGERPRINT_SHAPE`. It is 0 over the edited regions, and at least 1 elsewhere."""

FINGERPRINT_SHAPE = (32, 32)
HIGH_PASS_SIGMA_PX = 2
NOISE_DEVIATION_LEVELS = 0.7
MIN_CORRELATION = 0.8


def compute_fingerprint(working_image: ImageSampler, masks: list[RoiArray]) -> Fingerprint:
    thumbnail = resize(working_image.image.values, FINGERPRINT_SHAPE)
    is_edited = np.zeros(FINGERPRINT_SHAPE, np.uint8)
    for mask in masks:
        roi = mask.roi.rescale_to(FINGERPRINT_SHAPE)
        is_edited[roi.box.slices] |= mask.resample(roi, cv2.BORDER_CONSTANT)
    luma = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY).clip(1)
    return np.asarray(luma * (is_edited == 0), np.uint8)


def matches_fingerprint(photo: Photo, fingerprint: Fingerprint) -> bool:
    """Return whether the photo's detail correlates with the fingerprint's, outside the edits."""
    valid_mask = fingerprint > 0
    luma = cv2.cvtColor(photo.create_preview(FINGERPRINT_SHAPE), cv2.COLOR_RGB2GRAY)
    actual, expected = (
        (image - blur_masked(image, valid_mask, HIGH_PASS_SIGMA_PX))[valid_mask]
        for image in (luma, fingerprint)
    )
    noise = NOISE_DEVIATION_LEVELS**2 * len(actual)  # makes two flat images correlate
    norms = np.sqrt((actual @ actual + noise) * (expected @ expected + noise))
    return bool(actual @ expected + noise >= MIN_CORRELATION * norms)
