"""Selects reliable, distinct and whole objects from the outputs of the labeling models."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor

from recsal.array_types import BoolMask, FloatArray
from recsal_export.segmentation.label_format import Category, LabelMap, create_label_map

MIN_DETECTION_SCORE, MIN_UNCERTAIN_DETECTION_SCORE = 0.85, 0.5
MIN_PREDICTED_IOU, MIN_STABILITY = 0.65, 0.75
MIN_AREA_FRACTION, MAX_DETECTED_AREA_FRACTION, MAX_CLICKED_AREA_FRACTION = 4e-4, 0.5, 0.12
MAX_OVERLAP = 0.2  # of a clicked object with the objects before it
MAX_DETECTED_OVERLAP = 0.7  # above it, a detection is a duplicate, or is worn by a person
MAX_SPECKLE_FRACTION = 0.02
MIN_PERSON_OVERLAP, MAX_OBJECT_OVERLAP = 0.7, 0.15  # of a subject with boxes of persons


def classify_subject(mask: BoolMask, boxes: FloatArray, person_scores: FloatArray) -> Category:
    """Compare `mask` with the (K, 4) `boxes` of detections, which are in [0, 1]."""
    corners = (boxes * np.tile(mask.shape[::-1], 2)).round().astype(int)

    def compute_overlap(min_score: float) -> float:
        covered = np.zeros_like(mask)
        for x0, y0, x1, y1 in corners[person_scores > min_score]:
            covered[y0:y1, x0:x1] = True
        return float(covered[mask].mean())

    if compute_overlap(MIN_DETECTION_SCORE) > MIN_PERSON_OVERLAP:
        return Category.PERSON
    is_object = compute_overlap(MIN_UNCERTAIN_DETECTION_SCORE) < MAX_OBJECT_OVERLAP
    return Category.OBJECT if is_object else Category.UNKNOWN


def select_whole_objects(logits: Tensor, predicted_ious: Tensor, covered: Tensor) -> Tensor:
    """Return the logits of each click's largest reliable candidate, or -1 if it has none."""
    areas = compute_area_fraction(logits)
    stability = compute_area_fraction(logits - 1) / compute_area_fraction(logits + 1)
    overlaps = compute_area_fraction(logits * covered[:, None]) / areas
    is_valid = (predicted_ious > MIN_PREDICTED_IOU) & (stability > MIN_STABILITY)
    is_valid &= (areas < MAX_CLICKED_AREA_FRACTION) & (overlaps < MAX_OVERLAP)
    largest = logits.take_along_dim((areas * is_valid).argmax(2)[..., None, None, None], 2)
    return largest[:, :, 0].where(is_valid.any(2)[..., None, None], -1)


def merge_objects(masks: BoolMask, is_person: Sequence[bool]) -> LabelMap:
    """Drop duplicates and parts of persons from (K, H, W) `masks`, and return their label map.

    The first `len(is_person)` masks are detections, and the others come from clicks.
    """
    areas = [np.count_nonzero(mask) for mask in masks]
    detected = sorted(range(len(is_person)), key=lambda index: not is_person[index])
    clicked = sorted(range(len(is_person), len(masks)), key=lambda index: -areas[index])
    covered, objects = np.zeros_like(masks[0]), []
    for index in (*detected, *clicked):
        is_detection = index < len(is_person)
        max_overlap = MAX_DETECTED_OVERLAP if is_detection else MAX_OVERLAP
        if areas[index] > MIN_AREA_FRACTION * covered.size and (
            np.count_nonzero(covered & masks[index]) < max_overlap * areas[index]
        ):
            category = Category.PERSON if is_detection and is_person[index] else Category.OBJECT
            objects.append((remove_speckles(masks[index]), category))
            covered |= masks[index]
    return create_label_map(objects, covered.shape)


def remove_speckles(mask: BoolMask) -> BoolMask:
    """Remove the islands, then the holes, below `MAX_SPECKLE_FRACTION` of the mask's area."""
    max_area = MAX_SPECKLE_FRACTION * np.count_nonzero(mask)
    for _ in range(2):
        _, components, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
        mask = ~(
            mask
            & (statistics[:, cv2.CC_STAT_AREA] > max_area).take(np.asarray(components, np.int32))
        )
    return mask


def compute_area_fraction(logits: Tensor) -> Tensor:
    return (logits > 0).float().mean((-2, -1))
