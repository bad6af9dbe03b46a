"""Smart crop: the largest box of an aspect ratio that keeps the most saliency and whole heads."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from recsal.array_types import FloatImage, RgbImage
from recsal.detection.heads import find_head_boxes
from recsal.detection.peaks import SaliencyProbe
from recsal.image.geometry import (
    Box,
    Point,
    Shape,
    compute_reference_length,
    get_image_box,
    get_image_shape,
    limit_shape,
    rescale_box,
)
from recsal.image.resize import resize
from recsal.networks.saliency_model import Model, resolve_model
from recsal.photo import MAX_PIXELS, PhotoSource, read_photo

type Interval = tuple[int, int, float]  # the start, the end, and the cost of an edge between them

PREVIEW_LENGTH_PX = 700  # the preview's reference length
MIN_PEAK_HEIGHT = 0.06  # of the highest peak
MAX_PEAK_DISTANCE_FRACTION = 0.25  # of the reference length; a head extends no further
MAX_SEGMENTED_PEAK_COUNT = 10
CENTER_PRIOR_FALLOFF = 0.5  # the photo's edges have a weight of exp(-0.5)
# Costs, as fractions of the total saliency.
CENTERING_COST = 0.02  # of a saliency centroid at the crop's edge
PEAK_CUT_COST = 0.03  # of an edge through the highest saliency peak
# Of an edge through the most salient head. A larger cost lets a crowd's heads displace the subject.
HEAD_CUT_COST = 0.15


class Head(NamedTuple):
    box: Box
    peak_height: float  # its saliency peak over the photo's highest


def suggest_crop(
    photo: PhotoSource,
    *,
    aspect_ratio: float,
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Box:
    """Find the crop that keeps the most attention, with edges that avoid heads.

    Args:
        photo: A path, bytes, an open file, a PIL image, an array, a tensor or an `Edit`.
        aspect_ratio: The crop's width divided by its height, such as `16 / 9`.
        model: A result of `load_model`, or None for the default model.
        max_pixels: The largest accepted height times width.

    Returns:
        A box in the upright photo that spans its full width or its full height. The other side
        is rounded to whole pixels.

    Raises:
        ModelError: `model` is not a `Model`.
        PhotoError: The photo cannot be read.
        TooLargeError: The photo exceeds `max_pixels`.
        TypeError: `aspect_ratio` is not a number.
        ValueError: `aspect_ratio` is not positive and finite.
    """
    validate_aspect_ratio(aspect_ratio)
    model = resolve_model(model)
    source = read_photo(photo, max_pixels)
    crop_shape = compute_crop_shape(source.shape, float(aspect_ratio))
    if crop_shape == source.shape:
        return get_image_box(source.shape)
    scale = PREVIEW_LENGTH_PX / compute_reference_length(source.shape)
    image = source.create_preview(limit_shape(source.shape, scale * max(source.shape)))
    return _search_crop(image, source.shape, crop_shape, model)


def _search_crop(image: RgbImage, shape: Shape, crop_shape: Shape, model: Model) -> Box:
    """Segment the saliency peaks near the best crop's edges, until no such peak is left."""
    probe, image_shape = SaliencyProbe(image, model), get_image_shape(image)
    heights = resize(probe.density / probe.density.max(), image_shape)
    peaks = probe.find_peaks(np.zeros(image_shape, bool))
    height_by_peak = {peak: float(heights[int(peak.y), int(peak.x)]) for peak in peaks}
    peaks = [peak for peak in peaks if height_by_peak[peak] >= MIN_PEAK_HEIGHT]
    max_distance = MAX_PEAK_DISTANCE_FRACTION * compute_reference_length(image_shape)
    heads: list[Head] = []
    for _ in range(MAX_SEGMENTED_PEAK_COUNT):
        crop = rescale_box(locate_crop(probe.density, heads, shape, crop_shape), shape, image_shape)
        near_peaks = [
            x for x in peaks if _compute_cut_distance(x, crop, image_shape) < max_distance
        ]
        if not near_peaks:
            break
        peaks.remove(peak := near_peaks[0])
        for box in find_head_boxes(image, peak, model.segmenter.crop_network):
            heads.append(Head(rescale_box(box, image_shape, shape), height_by_peak[peak]))
    return locate_crop(probe.density, heads, shape, crop_shape)


def _compute_cut_distance(point: Point, crop: Box, shape: Shape) -> float:
    """Return the distance to the nearest edge of `crop` that is not an edge of the image."""
    edges = zip(crop, get_image_box(shape), (*point, *point), strict=True)
    return min((abs(edge - x) for edge, border, x in edges if edge != border), default=math.inf)


def validate_aspect_ratio(aspect_ratio: object) -> None:
    message = f"aspect_ratio must be a positive number such as 16 / 9, got {aspect_ratio!r}"
    if isinstance(aspect_ratio, bool) or not isinstance(aspect_ratio, Real):
        raise TypeError(message)
    if not 0 < float(aspect_ratio) < math.inf:
        raise ValueError(message)


def compute_crop_shape(shape: Shape, aspect_ratio: float) -> Shape:
    """Return the largest shape of `aspect_ratio` within `shape`."""
    height, width = shape
    return (
        max(round(min(width / aspect_ratio, height)), 1),
        max(round(min(height * aspect_ratio, width)), 1),
    )


def locate_crop(
    saliency: FloatImage, heads: Sequence[Head], shape: Shape, crop_shape: Shape
) -> Box:
    """Position a crop that spans one side of a photo of `shape`.

    `saliency` covers the photo at any resolution, and `heads` are in the photo's pixels.
    """
    height, width = crop_shape
    costs = [(head.box, HEAD_CUT_COST * math.sqrt(head.peak_height)) for head in heads]
    if width < shape[1]:
        intervals = [(box.x0, box.x1, cost) for box, cost in costs]
        x0 = _find_best_offset(saliency, intervals, shape[1], width)
        return Box(x0, 0, x0 + width, height)
    intervals = [(box.y0, box.y1, cost) for box, cost in costs]
    y0 = _find_best_offset(saliency.T, intervals, shape[0], height)
    return Box(0, y0, width, y0 + height)


def _find_best_offset(
    saliency: FloatImage, heads: list[Interval], photo_length: int, crop_length: int
) -> int:
    """Return the crop's start along the second axis of `saliency`."""
    profile = saliency.sum(0)
    starts = np.arange(photo_length - crop_length + 1)
    ends = starts + crop_length
    edges = np.linspace(0, photo_length, len(profile) + 1)
    weighted = profile * np.exp(-CENTER_PRIOR_FALLOFF * np.linspace(-1, 1, len(profile)) ** 2)
    fractions, centers = weighted / weighted.sum(), (edges[1:] + edges[:-1]) / 2
    cumulative = np.cumulative_sum([fractions, fractions * centers], axis=1, include_initial=True)
    retained, moment = (
        np.interp(ends, edges, row) - np.interp(starts, edges, row) for row in cumulative
    )
    # Among crops that keep nearly the same saliency, this term centers it.
    centroid_offset = (2 * moment - retained * (starts + ends)) / crop_length
    scores = retained - CENTERING_COST * np.abs(centroid_offset)
    peak_costs = PEAK_CUT_COST * np.square(saliency.max(0) / saliency.max())
    head_costs = np.zeros(photo_length + 1)
    for first, last, cost in heads:
        if last - first <= crop_length:  # otherwise only omitting the head would avoid a cut
            head_costs[first + 1 : last] = head_costs[first + 1 : last].clip(min=cost)
    for positions in (starts, ends):
        is_interior = (positions > 0) & (positions < photo_length)
        scores -= is_interior * np.interp(positions, centers, peak_costs)
        scores -= head_costs[positions]
    return int(scores.argmax())
