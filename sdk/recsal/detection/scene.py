"""Scene analysis: the objects that draw attention, and which of them form the subject."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from recsal.array_types import BoolMask, FloatImage, RgbImage
from recsal.detection.peaks import SaliencyProbe
from recsal.detection.postprocessing import clear_cells
from recsal.detection.segmentation import (
    MIN_PERSON_PROBABILITY,
    rasterize_segment,
    segment_with_zoom,
)
from recsal.image.geometry import Point, get_image_box, get_image_shape
from recsal.image.morphology import label_components
from recsal.image.resize import resize
from recsal.image.roi import RoiArray
from recsal.networks.crop_network import CropNetwork, Segment
from recsal.networks.prompt import Prompt
from recsal.networks.saliency_model import Model
from recsal.regions.region import rasterize_masks

MAX_CLICK_COUNT = 16
MIN_CLICK_DISTANCE_FRACTION = 0.02  # of the long side
BACKGROUND_WINDOW_FRACTION = 0.5  # of the reference length: background objects are small
MIN_OBJECT_CONFIDENCE = 0.4
MAX_DUPLICATE_OVERLAP = 0.5  # of an object, with the earlier ones
MIN_COMPONENT_WEIGHT = 0.3  # of the largest weight of a foreground component
MIN_SUBJECT_OVERLAP = 0.3  # of an object, with the foreground
MIN_PERSON_AREA_FRACTION = 0.4  # of the subject's largest object; for a person to join it


class SceneObject(NamedTuple):
    segment: Segment
    mask: RoiArray  # uint8, at the image's size
    click: Point
    saliency_fraction: float
    is_subject: bool = False

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask.values))

    @property
    def confidence(self) -> float:
        return self.segment.confidence

    @property
    def is_person(self) -> bool:
        return self.segment.person_probability >= MIN_PERSON_PROBABILITY

    def compute_overlap(self, mask: BoolMask) -> float:
        """Return the fraction of this object that is inside the image-sized `mask`."""
        return float(mask[self.mask.roi.box.slices][self.mask.values > 0].mean())


@dataclass(frozen=True)
class Scene:
    """The analysis of an image. Its arrays have the image's size.

    Attributes:
        probe: Predicts the saliency without an object.
        saliency: The predicted saliency, which sums to 1.
        subject_segments: The main components of the foreground, and the objects in them.
        subject: The union of `subject_segments`.
        objects: The objects at the saliency peaks, inside and outside the subject.
    """

    probe: SaliencyProbe
    saliency: FloatImage
    subject_segments: list[Segment]
    subject: BoolMask
    objects: list[SceneObject]


def analyze_scene(image: RgbImage, model: Model) -> Scene:
    """Segment the foreground and the salient objects of a uint8 sRGB preview."""
    shape, network = get_image_shape(image), model.segmenter.crop_network
    probe = SaliencyProbe(image, model)
    saliency = resize(probe.density, shape)
    saliency = saliency / saliency.sum()
    foreground = _segment_foreground(image, network)
    main_foreground = _select_main_components(foreground, probe.density)
    main_mask = resize(main_foreground.logits, shape) > 0
    objects = _segment_peaks(image, probe.find_peaks(main_mask), main_mask, saliency, network)
    objects = _mark_subject(objects, main_mask)
    members = [x for x in objects if x.is_subject]
    return Scene(
        probe=probe,
        saliency=saliency,
        subject_segments=[main_foreground, *(x.segment for x in members)],
        subject=main_mask | rasterize_masks((x.mask for x in members), shape),
        objects=objects,
    )


def _segment_foreground(image: RgbImage, network: CropNetwork) -> Segment:
    """Return the mean of the unprompted results for `image` and its mirror image."""
    (segment,), (mirrored,) = (
        network.segment_windows(view, [get_image_box(image.shape)], [Prompt()])
        for view in (image, np.asarray(cv2.flip(image, 1), np.uint8))
    )
    return segment._replace(logits=(segment.logits + mirrored.logits[:, ::-1]) / 2)


def _select_main_components(foreground: Segment, density: FloatImage) -> Segment:
    """Remove minor components. The weight is the geometric mean of the area and the saliency."""
    logits = foreground.logits
    count, labels = label_components(logits > 0)
    saliency = resize(density, get_image_shape(logits))
    areas = np.bincount(labels.ravel(), minlength=count)
    masses = np.bincount(labels.ravel(), saliency.ravel(), count)
    weights = np.sqrt(areas * masses)
    is_main = weights >= MIN_COMPONENT_WEIGHT * weights[1:].max(initial=0)
    is_main[0] = True
    return clear_cells(foreground, ~is_main[labels])


def _segment_peaks(
    image: RgbImage,
    peaks: list[Point],
    foreground: BoolMask,
    saliency: FloatImage,
    network: CropNetwork,
) -> list[SceneObject]:
    """Click each peak that no earlier object covers, and return the distinct objects."""
    shape = get_image_shape(image)
    min_distance = MIN_CLICK_DISTANCE_FRACTION * max(shape)
    covered = np.zeros(shape, bool)
    clicks: list[Point] = []
    objects = []
    for peak in peaks:
        if covered[int(peak.y), int(peak.x)] or any(
            math.dist(peak, x) < min_distance for x in clicks
        ):
            continue
        clicks.append(peak)
        zoom = 1 if foreground[int(peak.y), int(peak.x)] else BACKGROUND_WINDOW_FRACTION
        (segment,) = segment_with_zoom(image, [Prompt((peak,))], network, zoom)
        mask = rasterize_segment(segment, shape)
        if mask.values.size and segment.confidence >= MIN_OBJECT_CONFIDENCE:
            slices, is_inside = mask.roi.box.slices, mask.values > 0
            candidate = SceneObject(segment, mask, peak, float(saliency[slices][is_inside].sum()))
            if candidate.compute_overlap(covered) <= MAX_DUPLICATE_OVERLAP:
                covered[slices] |= is_inside
                objects.append(candidate)
        if len(clicks) == MAX_CLICK_COUNT:
            break
    return objects


def _mark_subject(objects: list[SceneObject], foreground: BoolMask) -> list[SceneObject]:
    """Mark the objects in `foreground`, or else the most salient one, and people of their size."""
    members = [x for x in objects if x.compute_overlap(foreground) >= MIN_SUBJECT_OVERLAP]
    if objects and not members:
        members = [max(objects, key=lambda x: x.saliency_fraction)]
    min_area = MIN_PERSON_AREA_FRACTION * max((x.area for x in members), default=0)
    clicks = {x.click for x in members}
    return [
        x._replace(is_subject=x.click in clicks or (x.is_person and x.area >= min_area))
        for x in objects
    ]
