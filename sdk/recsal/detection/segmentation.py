"""Segmentation of prompted objects. The network zooms in until an object fills its window."""

from collections.abc import Sequence

import numpy as np

from recsal.array_types import BoolMask, RgbImage
from recsal.detection.postprocessing import (
    enforce_exclusions,
    fill_uncertain_holes,
    select_components,
)
from recsal.image.geometry import (
    Box,
    Shape,
    compute_bounding_box,
    compute_reference_length,
    get_image_box,
    get_image_shape,
    intersect_boxes,
    rescale_box,
    translate_box,
    unite_boxes,
)
from recsal.image.resize import resize
from recsal.image.roi import Roi, RoiArray, crop_to_bounds
from recsal.networks.crop_network import CropNetwork, Segment
from recsal.networks.prompt import Prompt
from recsal.networks.sam2_network import Sam2Network
from recsal.networks.segmentation_model import SegmentationModel

BOX_MARGIN_FRACTION = 0.2  # of the box's width and height, on each side
CLICK_MARGIN_FRACTION = 0.35  # the same, for the bounds of the previous pass's mask
MIN_WINDOW_SIDE_FRACTION = 0.14  # of the reference length
MAX_WINDOW_ASPECT_RATIO = 3
MAX_PASS_COUNT = 4
MIN_CONVERGED_WINDOW_IOU = 0.7
MIN_PERSON_PROBABILITY = 0.5
SAM2_AGREEMENT_WEIGHT = 1.0  # of the IoU with the crop network's mask, against SAM's predicted IoU


def segment_objects(
    image: RgbImage, prompts: Sequence[Prompt], segmenter: SegmentationModel
) -> list[Segment]:
    """Return the object of each prompt, which has a box or an included point. It may be empty."""
    segments = segment_with_zoom(image, prompts, segmenter.crop_network)
    for index, prompt in enumerate(prompts):
        if network := segmenter.sam2_network:
            segments[index] = segment_with_sam2(image, prompt, segments[index], network)
        segments[index] = enforce_exclusions(segments[index], prompt, image)
    return segments


def segment_with_zoom(
    image: RgbImage,
    prompts: Sequence[Prompt],
    network: CropNetwork,
    first_window_fraction: float = 1.0,
) -> list[Segment]:
    """Segment a box in one pass, and clicks in passes that converge on the object's bounds.

    The first window around the clicks has a side of `first_window_fraction` times the image's
    reference length. With 1, it is the whole image.
    """
    shape = get_image_shape(image)
    windows = {
        index: _create_first_window(prompt, shape, first_window_fraction)
        for index, prompt in enumerate(prompts)
    }
    segments: dict[int, Segment] = {}
    for _ in range(MAX_PASS_COUNT):
        results = network.segment_windows(image, [*windows.values()], [prompts[i] for i in windows])
        for index, segment in zip(list(windows), results, strict=True):
            prompt, window = prompts[index], windows.pop(index)
            segments[index] = segment = select_components(segment, prompt)
            if prompt.box is None:
                bounds = _get_point_bounds(prompt)
                if (segment.logits > 0).any():
                    bounds = unite_boxes(bounds, get_segment_bounds(segment))
                next_window = create_window(bounds, CLICK_MARGIN_FRACTION, shape)
                if next_window != window and (
                    compute_box_iou(window, next_window) < MIN_CONVERGED_WINDOW_IOU
                    or _is_truncated(bounds, window, shape)
                ):
                    windows[index] = next_window
    return [fill_uncertain_holes(segments[index], x) for index, x in enumerate(prompts)]


def segment_with_sam2(
    image: RgbImage, prompt: Prompt, estimate: Segment, network: Sam2Network
) -> Segment:
    """Return SAM's mask. Among the part and whole masks of a click, `estimate` favors the whole."""
    is_person = estimate.person_probability >= MIN_PERSON_PROBABILITY
    if prompt.box is None and is_person and (estimate.logits > 0).any():
        prompt = prompt._replace(box=get_segment_bounds(estimate))  # or SAM may select a garment
    logits, ious = network.predict_masks(image, prompt)
    index, image_box = 0, get_image_box(image.shape)
    if prompt.box is None:
        grid = Roi(get_image_box(logits.shape[1:]), logits.shape[1:])
        expected = rasterize_segment(estimate, image_box.shape).resample_alpha(grid) > 0.5
        agreements = np.array([compute_iou(values > 0, expected) for values in logits])
        index = int(np.argmax(ious + SAM2_AGREEMENT_WEIGHT * agreements))
    segment = Segment(logits[index], image_box, float(ious[index]), estimate.person_probability)
    return select_components(segment, prompt)


def create_window(bounds: Box, margin_fraction: float, shape: Shape) -> Box:
    """Return the crop of an image of `shape` in which the network sees the object in `bounds`."""
    size = np.array(bounds.shape[::-1], np.float64) * (1 + 2 * margin_fraction)
    min_side = MIN_WINDOW_SIDE_FRACTION * compute_reference_length(shape)
    size = np.maximum(size, max(min_side, float(size.max()) / MAX_WINDOW_ASPECT_RATIO))
    center = np.add(bounds[:2], bounds[2:]) / 2
    corners = np.concatenate([np.floor(center - size / 2), np.ceil(center + size / 2)])
    return intersect_boxes(Box(*corners.astype(int).tolist()), get_image_box(shape))


def get_segment_bounds(segment: Segment) -> Box:
    """Return the object's bounding box in the image."""
    box = compute_bounding_box((segment.logits > 0).view(np.uint8))
    scaled = rescale_box(box, get_image_shape(segment.logits), segment.window.shape)
    return translate_box(scaled, segment.window.x0, segment.window.y0)


def rasterize_segment(segment: Segment, shape: Shape) -> RoiArray:
    """Return the uint8 mask in an image of `shape`, cropped to its bounds. It may be empty."""
    is_inside = resize(segment.logits, segment.window.shape) > 0
    return crop_to_bounds(is_inside * np.uint8(255), Roi(segment.window, shape))


def compute_iou(first: BoolMask, second: BoolMask) -> float:
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)


def compute_box_iou(first: Box, second: Box) -> float:
    areas = [box.shape[0] * box.shape[1] for box in (first, second, intersect_boxes(first, second))]
    return float(areas[2] / (areas[0] + areas[1] - areas[2]))


def _create_first_window(prompt: Prompt, shape: Shape, side_fraction: float) -> Box:
    if prompt.box is not None:
        return create_window(prompt.box, BOX_MARGIN_FRACTION, shape)
    side = side_fraction * compute_reference_length(shape)
    if side_fraction == 1:  # a panorama is cut to the aspect ratio that the network accepts
        side = MAX_WINDOW_ASPECT_RATIO * min(shape)
        if max(shape) <= side:
            return get_image_box(shape)
    return Roi(_get_point_bounds(prompt), shape).expand(round(side / 2)).box


def _get_point_bounds(prompt: Prompt) -> Box:
    points = np.array(prompt.included).astype(int)
    return Box(*points.min(0).tolist(), *(points.max(0) + 1).tolist())


def _is_truncated(bounds: Box, window: Box, shape: Shape) -> bool:
    """Return whether `bounds` reaches an edge of `window` that is not an edge of the image."""
    return any(a == b != c for a, b, c in zip(bounds, window, get_image_box(shape), strict=True))
