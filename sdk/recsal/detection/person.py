"""Whether a caller's mask covers a person."""

from recsal.array_types import RgbImage
from recsal.detection.segmentation import MIN_PERSON_PROBABILITY, segment_with_zoom
from recsal.image.geometry import Point
from recsal.image.morphology import find_innermost_point
from recsal.image.roi import RoiArray
from recsal.networks.prompt import Prompt
from recsal.networks.saliency_model import Model


def contains_person(image: RgbImage, mask: RoiArray, model: Model) -> bool:
    """Return whether the uint8 `mask` in `image` is a person, or is part of one."""
    box = mask.roi.box
    x, y = find_innermost_point(mask.values)
    clicks = (Point(box.x0 + x, box.y0 + y),)
    # The box covers a whole person, and the click alone finds the person around a face or a shirt.
    prompts = [Prompt(clicks, box=box), Prompt(clicks)]
    segments = segment_with_zoom(image, prompts, model.segmenter.crop_network)
    return any(segment.person_probability >= MIN_PERSON_PROBABILITY for segment in segments)
