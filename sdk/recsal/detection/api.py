"""The subject, regions for review, and the mask of an edit that has none."""

from collections.abc import Iterator

import numpy as np

from recsal.array_types import BoolMask, CoverageMask, RgbImage
from recsal.detection.edge_refinement import refine_segment
from recsal.detection.preview import create_analysis_image
from recsal.detection.proposals import is_safe_to_edit, rank_proposals
from recsal.detection.scene import Scene, SceneObject, analyze_scene
from recsal.detection.segmentation import segment_with_sam2
from recsal.image.geometry import get_image_shape
from recsal.image.resize import resize
from recsal.image.roi import RoiArray, crop_to_bounds
from recsal.networks.prompt import Prompt
from recsal.networks.saliency_model import Model, resolve_model
from recsal.photo import MAX_PIXELS, MaskSource, Photo, PhotoSource, read_photo
from recsal.photo.masks import read_protected_mask
from recsal.regions.region import Label, Region, rasterize_masks

MIN_IMAGE_SIDE_PX = 32


def find_subject(
    photo: PhotoSource, *, model: Model | None = None, max_pixels: int = MAX_PIXELS
) -> BoolMask:
    """Segment the people, animals or objects that the photo is of.

    Args:
        photo: A path, bytes, an open file, a PIL image, an array, a tensor or an `Edit`.
        model: A result of `load_model`, or None for the default model.
        max_pixels: The largest accepted photo area.

    Returns:
        The bool (H, W) mask. It is empty if the photo has no distinct object.

    Raises:
        ModelError: `model` is not a `Model`, or its files are damaged.
        PhotoError: The photo cannot be read.
        TooLargeError: The photo exceeds `max_pixels`.
    """
    model = resolve_model(model)
    source = read_photo(photo, max_pixels)
    image = create_analysis_image(source)
    return _refine_subject(analyze_scene(image, model), image, source)


def find_distractions(
    photo: PhotoSource,
    *,
    keep: MaskSource | None = None,
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
) -> list[Region]:
    """Detect the whole objects that draw attention from the photo's subject.

    Args:
        photo: A path, bytes, an open file, a PIL image, an array, a tensor or an `Edit`.
        keep: A mask of pixels that no region may include.
        model: A result of `load_model`, or None for the default model.
        max_pixels: The largest accepted area of the photo and of `keep`.

    Returns:
        At most six disjoint regions outside `find_subject(photo)`, the most distracting first.
        Each has a `label`, a `confidence`, and its fraction of the total saliency in `before`.

    Raises:
        MaskError: `keep` cannot be read or does not fit the photo.
        ModelError: `model` is not a `Model`, or its files are damaged.
        PhotoError: The photo cannot be read.
        TooLargeError: The photo or `keep` exceeds `max_pixels`.
    """
    model = resolve_model(model)
    source = read_photo(photo, max_pixels)
    protected_mask = read_protected_mask(keep, source.shape, max_pixels)
    return list(_iterate_regions(source, protected_mask, model, is_automatic=False))


def create_confident_mask(
    photo: Photo, protected_mask: CoverageMask | None, model: Model
) -> CoverageMask:
    """Return the union of the proposals that are safe to edit without review."""
    regions = _iterate_regions(photo, protected_mask, model, is_automatic=True)
    return rasterize_masks((region.coverage for region in regions), photo.shape) * np.uint8(255)


def _iterate_regions(
    photo: Photo, protected_mask: CoverageMask | None, model: Model, *, is_automatic: bool
) -> Iterator[Region]:
    image = create_analysis_image(photo)
    shape = get_image_shape(image)
    if min(shape) < MIN_IMAGE_SIDE_PX:
        return
    scene = analyze_scene(image, model)
    proposals = rank_proposals(
        scene, None if protected_mask is None else resize(protected_mask, shape) > 0
    )
    if is_automatic:
        proposals = [proposal for proposal in proposals if is_safe_to_edit(proposal, scene)]
    if not proposals:
        return
    occupied = _refine_subject(scene, image, photo)
    if protected_mask is not None:
        occupied |= protected_mask > 0
    for proposal in proposals:
        refined = _refine_object(proposal, image, photo, model)
        slices = refined.roi.box.slices
        mask = crop_to_bounds(refined.values * ~occupied[slices], refined.roi)
        if mask.values.size:
            occupied[slices] |= refined.values > 0
            roi = mask.roi.rescale_to(shape)
            fraction = float((scene.saliency[roi.box.slices] * mask.resample_alpha(roi)).sum())
            label: Label = "person" if proposal.is_person else "object"
            yield Region(None, fraction, fraction, mask, proposal.confidence, label)


def _refine_subject(scene: Scene, image: RgbImage, photo: Photo) -> BoolMask:
    masks = (refine_segment(segment, image, photo) for segment in scene.subject_segments)
    return rasterize_masks(masks, photo.shape)


def _refine_object(proposal: SceneObject, image: RgbImage, photo: Photo, model: Model) -> RoiArray:
    segment = proposal.segment
    if network := model.segmenter.sam2_network:
        prompt = Prompt((proposal.click,), box=proposal.mask.roi.box)
        segment = segment_with_sam2(image, prompt, segment, network)
    return refine_segment(segment, image, photo)
