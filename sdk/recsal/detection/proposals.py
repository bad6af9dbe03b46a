"""Distraction proposals: whole objects outside the subject."""

import math

import numpy as np

from recsal.array_types import BoolMask
from recsal.detection.scene import Scene, SceneObject
from recsal.image.geometry import get_image_shape
from recsal.image.morphology import dilate
from recsal.regions.region import rasterize_masks

MAX_PROPOSAL_COUNT = 6
MIN_CONFIDENCE = 0.5
MAX_AREA_FRACTION = 0.15  # of the image
MAX_SUBJECT_OVERLAP = 0.15  # of a proposal
MAX_PROTECTED_OVERLAP = 0.5
ADJACENCY_FRACTION = 0.01  # of the long side
MIN_ADJACENT_CONFIDENCE = 0.75
MIN_ADJACENT_SALIENCY_FRACTION = 0.015

# Limits for proposals that are edited without review.
AUTO_EDIT_MIN_CONFIDENCE = 0.8
AUTO_EDIT_MIN_SUBJECT_DOMINANCE = 0.7  # its fraction of the saliency outside the proposal
AUTO_EDIT_MAX_PERSON_PROBABILITY = 0.2
AUTO_EDIT_MIN_SALIENCY_FRACTION = 0.02
AUTO_EDIT_MAX_RELATIVE_SALIENCY = 0.5  # of the subject's
AUTO_EDIT_MAX_RELATIVE_AREA = 0.3  # of the subject's
AUTO_EDIT_MIN_DISTANCE_FRACTION = 0.03  # of the long side


def rank_proposals(scene: Scene, protected_mask: BoolMask | None) -> list[SceneObject]:
    """Return the objects outside the subject, by the saliency that it gains without them."""
    shape, probe = get_image_shape(scene.subject), scene.probe
    candidates = [
        x
        for x in scene.objects
        if not x.is_subject
        and x.confidence >= MIN_CONFIDENCE
        and x.area <= MAX_AREA_FRACTION * scene.subject.size
        and x.compute_overlap(scene.subject) <= MAX_SUBJECT_OVERLAP
        and _is_distinct(x, scene)
        and (protected_mask is None or x.compute_overlap(protected_mask) <= MAX_PROTECTED_OVERLAP)
    ]

    def compute_subject_fraction_without(candidate: SceneObject) -> float:
        density = probe.predict_without(rasterize_masks([candidate.mask], shape))
        return probe.compute_fraction(density, scene.subject)

    return sorted(candidates, key=compute_subject_fraction_without, reverse=True)[
        :MAX_PROPOSAL_COUNT
    ]


def is_safe_to_edit(proposal: SceneObject, scene: Scene) -> bool:
    """Return whether `proposal` is clearly neither a person, nor part of a subject, nor another."""
    subject_fraction = scene.saliency.sum(where=scene.subject)
    return bool(
        proposal.confidence >= AUTO_EDIT_MIN_CONFIDENCE
        and proposal.segment.person_probability <= AUTO_EDIT_MAX_PERSON_PROBABILITY
        and proposal.saliency_fraction >= AUTO_EDIT_MIN_SALIENCY_FRACTION
        and proposal.saliency_fraction <= AUTO_EDIT_MAX_RELATIVE_SALIENCY * subject_fraction
        and subject_fraction >= AUTO_EDIT_MIN_SUBJECT_DOMINANCE * (1 - proposal.saliency_fraction)
        and proposal.area <= AUTO_EDIT_MAX_RELATIVE_AREA * np.count_nonzero(scene.subject)
        and not _is_near_subject(proposal, scene, AUTO_EDIT_MIN_DISTANCE_FRACTION)
    )


def _is_distinct(candidate: SceneObject, scene: Scene) -> bool:
    """Return False for a likely part of the subject: adjacent, with low confidence or saliency."""
    return (
        candidate.confidence >= MIN_ADJACENT_CONFIDENCE
        and candidate.saliency_fraction >= MIN_ADJACENT_SALIENCY_FRACTION
    ) or not _is_near_subject(candidate, scene, ADJACENCY_FRACTION)


def _is_near_subject(candidate: SceneObject, scene: Scene, distance_fraction: float) -> bool:
    distance_px = math.ceil(distance_fraction * max(scene.subject.shape))
    roi = candidate.mask.roi.expand(distance_px)
    surroundings = dilate(candidate.mask.resample_alpha(roi) > 0.5, distance_px)
    return bool(scene.subject[roi.box.slices][surroundings].any())
