"""One edit, from a photo and a mask to a `Recipe`."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import CoverageMask
from recsal.detection.api import create_confident_mask
from recsal.detection.person import contains_person
from recsal.editing.confidence import estimate_edit_confidence
from recsal.editing.fingerprint import compute_fingerprint
from recsal.editing.operator_selection import (
    OperatorInput,
    ProgressCallback,
    bisect_blend_weights,
    choose_initial_edits,
    discard_ineffective_edits,
    optimize_edits,
)
from recsal.editing.recipe import Recipe
from recsal.editing.recipe_format import RecipeEntry
from recsal.editing.rendering import RegionEdit, create_photo_sampler, render_edits
from recsal.editing.scoring import SaliencyScorer
from recsal.editing.validation import parse_target
from recsal.errors import MaskError
from recsal.image.color import get_white_level
from recsal.image.resize import resize
from recsal.image.roi import ImageSampler, RoiArray, subtract_mask
from recsal.networks.saliency_model import Model
from recsal.operators.base import Operator, RegionContext
from recsal.photo import Photo
from recsal.regions.margin import Margin, add_margins, remove_background_coverage
from recsal.regions.mask_grouping import create_working_image, split_mask
from recsal.regions.region import Region, rasterize_masks

SELECTION_PROGRESS_FRACTION = 0.5
MAX_TRANSPARENT_ALPHA = 0.5  # a pixel with at most this opacity is not a source


@dataclass(frozen=True)
class EditRequest:
    operators: list[Operator]  # in order of preference
    target: ArrayLike
    increases_saliency: bool
    margin: Margin
    model: Model
    report_progress: ProgressCallback


def create_recipe(
    photo: Photo,
    coverage: CoverageMask | None,
    protected_mask: CoverageMask | None,
    request: EditRequest,
) -> Recipe:
    """Return the edit of `coverage`, or of the detected distractions if it is None.

    Raises:
        MaskError: `coverage` leaves no pixel of the photo uncovered.
    """
    model, report_progress = request.model, request.report_progress
    target = parse_target(request.target, request.increases_saliency, photo.shape)
    working_image = create_working_image(photo, model.threads)

    # Group the mask into regions.
    if coverage is None:
        coverage = create_confident_mask(photo, protected_mask, model)
    else:
        coverage = subtract_mask(RoiArray.from_image(coverage), protected_mask).values
    can_erase = any(operator.can_erase for operator in request.operators)
    if can_erase and request.margin:
        coverage = remove_background_coverage(coverage)
    if coverage.min() > 0:
        raise MaskError(
            "the mask covers the whole photo, which leaves no surroundings to blend into"
        )
    masks = split_mask(coverage, resize(coverage, working_image.shape))
    if not masks:
        return Recipe(photo.shape, (), compute_fingerprint(working_image, []), model.threads)

    # Grow each region by its margin, for the operators that erase.
    edited_masks, holes = {False: masks}, [mask.working for mask in masks]
    if can_erase:
        erasures = add_margins(masks, request.margin, working_image, protected_mask)
        edited_masks[True], holes = [x.edited for x in erasures], [x.hole for x in erasures]

    # Propose candidates, score them on the whole photo, and optimize the best.
    scorer = SaliencyScorer(working_image, [mask.working for mask in masks], target, model)
    contexts = _create_contexts(photo, working_image, holes, protected_mask, scorer, request)
    is_automatic = len(request.operators) > 1
    may_recolor = is_automatic and any(operator.changes_hue for operator in request.operators)
    pixels = working_image.image.values
    person_flags = [may_recolor and contains_person(pixels, x.working, model) for x in masks]
    inputs = {
        can_erase: [
            OperatorInput(
                context if can_erase else replace(context, mask=mask.working),
                mask.working,
                is_person,
            )
            for context, mask, is_person in zip(contexts, region_masks, person_flags, strict=True)
        ]
        for can_erase, region_masks in edited_masks.items()
    }
    split = SELECTION_PROGRESS_FRACTION
    plan = choose_initial_edits(
        request.operators, inputs, scorer, lambda x: report_progress(split * x)
    )
    plan = optimize_edits(
        plan, working_image, scorer, lambda x: report_progress(split + (1 - split) * x)
    )
    plan = bisect_blend_weights(plan, scorer, is_automatic)
    plan = discard_ineffective_edits(plan, scorer, is_automatic)

    # Attach the full-resolution masks. Rendering is deferred to `Edit.image`.
    entries, fractions = [], scorer.predict_fractions(plan)
    for index, edit in enumerate(plan):
        before, after = float(scorer.original_fractions[index]), float(fractions[index])
        confidence = estimate_edit_confidence(edit, scorer.image) if edit else 0.0
        if edit:
            parameters = replace(edit.parameters, constraints={})
            mask = edited_masks[edit.operator.can_erase][index].full
            edit = RegionEdit(
                edit.operator.to_replay_operator(), parameters, mask, edit.blend_weight
            )
        if edit and (after != before or _changes_pixels(edit, photo)):
            region = Region(edit.operator.name, before, after, edit.mask, confidence)
            entries.append(RecipeEntry(region, edit))
        else:
            entries.append(RecipeEntry(Region(None, before, after, masks[index].full, 0.0), None))
    return Recipe(
        photo.shape,
        tuple(entries),
        compute_fingerprint(working_image, holes),
        model.threads,
        model.array_device,
    )


def _create_contexts(
    photo: Photo,
    working_image: ImageSampler,
    holes: list[RoiArray],
    protected_mask: CoverageMask | None,
    scorer: SaliencyScorer,
    request: EditRequest,
) -> list[RegionContext]:
    shape = working_image.shape
    excluded = rasterize_masks(holes, shape) * np.uint8(255)
    if photo.has_alpha:
        max_alpha = MAX_TRANSPARENT_ALPHA * get_white_level(photo.pixels.dtype)
        is_transparent = photo.pixels[..., photo.space.channels] <= max_alpha
        excluded |= resize(is_transparent * np.uint8(255), shape)
    protected = (
        np.zeros(shape, np.uint8) if protected_mask is None else resize(protected_mask, shape)
    )
    context = RegionContext(
        create_photo_sampler(photo, working_image.threads),
        working_image,
        holes[0],
        RoiArray.from_image(excluded),
        RoiArray.from_image(protected),
        scorer.predict_background_saliency(RoiArray.from_image(excluded)),
        increases_saliency=request.increases_saliency,
        device=request.model.array_device,
    )
    sizes = np.sqrt([np.count_nonzero(hole.values) for hole in holes])
    return [
        replace(context, mask=hole, budget_fraction=float(size / sizes.sum()))
        for hole, size in zip(holes, sizes, strict=True)
    ]


def _changes_pixels(edit: RegionEdit, photo: Photo) -> bool:
    """Return whether `edit` has any effect, even one below the predictor's resolution."""
    sampler, slices = create_photo_sampler(photo, 1), edit.mask.roi.box.slices
    return not np.array_equal(render_edits([edit], sampler)[slices], sampler.image.values[slices])
