"""Selection of the objects at points and in boxes."""

from collections.abc import Sequence

import cv2
import numpy as np

from recsal.array_types import BoolMask
from recsal.detection.edge_refinement import refine_segment
from recsal.detection.preview import create_analysis_image
from recsal.detection.segmentation import segment_objects
from recsal.errors import MaskError
from recsal.image.geometry import Box, Point, Shape, get_image_box, get_image_shape, rescale_box
from recsal.image.roi import RoiArray
from recsal.networks.prompt import Prompt
from recsal.networks.saliency_model import Model, resolve_model
from recsal.photo import MAX_PIXELS, PhotoSource, read_photo
from recsal.photo.masks import clip_box_to_image
from recsal.regions.region import rasterize_masks

type Location = Point | Box


def select(
    photo: PhotoSource,
    where: Location | Sequence[Location],
    *,
    exclude: Point | Sequence[Point] = (),
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
) -> BoolMask:
    """Segment whole objects from clicks and boxes.

    Args:
        photo: A path, bytes, an open file, a PIL image, an array, a tensor or an `Edit`.
        where: `Point(x, y)` or `Box(x0, y0, x1, y1)` in upright pixels, a sequence of the same
            numbers, or a list of those. A point inside a box marks that box's object, which does
            not extend beyond the box. Any other point adds the object that it lies on.
        exclude: Points that are not part of the selection.
        model: A result of `load_model`, whose `segmenter` is used, or None for the default model.
        max_pixels: The largest accepted photo area.

    Returns:
        The bool (H, W) union of the objects.

    Raises:
        MaskError: `where` or `exclude` is invalid or outside the photo, or no object is there.
        ModelError: `model` is not a `Model`, or its segmenter is damaged.
        PhotoError: The photo cannot be read.
        TooLargeError: The photo exceeds `max_pixels`.
    """
    locations = _parse_locations(where, (2, 4))
    if not locations:
        raise MaskError(
            "where must be a Point (x, y), a Box (x0, y0, x1, y1) or a non-empty list of them, "
            f"got {where!r:.80}"
        )
    if (excluded := _parse_locations(exclude, (2,))) is None:
        raise MaskError(f"exclude must be a list of Point (x, y), got {exclude!r:.80}")
    segmenter = resolve_model(model).segmenter
    source = read_photo(photo, max_pixels)
    points = _validate_points(locations, source.shape, "where")
    excluded_points = _validate_points(excluded, source.shape, "exclude")
    boxes = [clip_box_to_image(x, source.shape) for x in locations if isinstance(x, Box)]
    prompts = _group_prompts(points, excluded_points, boxes)

    image = create_analysis_image(source)
    shape = get_image_shape(image)
    scaled_prompts = [_rescale_prompt(prompt, source.shape, shape) for prompt in prompts]
    masks = []
    segments = segment_objects(image, scaled_prompts, segmenter)
    for prompt, segment in zip(prompts, segments, strict=True):
        mask = refine_segment(segment, image, source)
        if prompt.box is not None:
            roi = mask.roi.clip_to(prompt.box)
            mask = RoiArray(mask.values[roi.get_relative_slices(mask.roi)], roi)
        if mask.values.size and cv2.hasNonZero(mask.values):
            masks.append(mask)
    if not masks:
        raise MaskError(f"no object was found at where={where!r:.80}")
    return rasterize_masks(masks, source.shape)


def _parse_locations(value: object, lengths: tuple[int, ...]) -> list[Location] | None:
    """Return one location or several as a list, or None if `value` is neither."""
    if (location := _parse_location(value, lengths)) is not None:
        return [location]
    if not (isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim == 2)):
        return None
    locations = [_parse_location(item, lengths) for item in value]
    return None if None in locations else [x for x in locations if x is not None]


def _parse_location(value: object, lengths: tuple[int, ...]) -> Location | None:
    try:
        coordinates = np.asarray(value)
    except ValueError:  # a ragged sequence
        return None
    is_numeric = coordinates.dtype.kind in "iuf" and np.isfinite(coordinates).all()
    if not is_numeric or coordinates.ndim != 1 or len(coordinates) not in lengths:
        return None
    return Point(*coordinates.tolist()) if len(coordinates) == 2 else Box(*coordinates.tolist())


def _validate_points(locations: list[Location], shape: Shape, name: str) -> tuple[Point, ...]:
    points = tuple(location for location in locations if isinstance(location, Point))
    for point in points:
        if not _contains_point(get_image_box(shape), point):
            raise MaskError(f"{name}={tuple(point)} is outside the {shape[1]}x{shape[0]} photo")
    return points


def _group_prompts(
    points: tuple[Point, ...], excluded: tuple[Point, ...], boxes: list[Box]
) -> list[Prompt]:
    """Return one prompt for each box, and one for each point outside every box."""
    return [
        Prompt(tuple(point for point in points if _contains_point(box, point)), excluded, box)
        for box in boxes
    ] + [
        Prompt((point,), excluded)
        for point in points
        if not any(_contains_point(box, point) for box in boxes)
    ]


def _rescale_prompt(prompt: Prompt, source_shape: Shape, shape: Shape) -> Prompt:
    def rescale_point(point: Point) -> Point:
        y, x = np.add(point[::-1], 0.5) * shape / source_shape - 0.5
        return Point(min(max(x, 0), shape[1] - 1), min(max(y, 0), shape[0] - 1))

    return Prompt(
        tuple(map(rescale_point, prompt.included)),
        tuple(map(rescale_point, prompt.excluded)),
        prompt.box and rescale_box(prompt.box, source_shape, shape),
    )


def _contains_point(box: Box, point: Point) -> bool:
    return box.x0 <= point.x < box.x1 and box.y0 <= point.y < box.y1
