"""Chooses each region's operator and parameters."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsal.array_types import DoubleArray
from recsal.editing.optimizer import EditOptimizer
from recsal.editing.rendering import RegionEdit
from recsal.editing.scoring import EditPlan, SaliencyScorer
from recsal.image.roi import ImageSampler, RoiArray
from recsal.operators.base import Operator, RegionContext

type ProgressCallback = Callable[[float], None]

MIN_ERASE_CONFIDENCE = 0.06  # below this, a fill competes with the remaining operators
MIN_FILL_SALIENCY = 1.0  # relative to the photo's mean: a fill below it is not optimized
MIN_COST_GAIN = 0.005  # per round of optimization
FIRST_ROUND_STEP_COUNT, ROUND_STEP_COUNT = 2, 6
BISECTION_STEP_COUNT = 5
MIN_RELATIVE_GAIN = 0.02  # for `auto` to adjust a region
MAX_RELATIVE_REGRESSION = 0.25  # beyond this, an explicitly selected operator is discarded too
MIN_SIGNIFICANT_FRACTION = 0.01  # of all saliency: a smaller change is not a regression


class OperatorInput(NamedTuple):
    context: RegionContext
    edited_mask: RoiArray  # at the working resolution
    preserves_hue: bool = False


def choose_initial_edits(
    operators: list[Operator],
    inputs: dict[bool, list[OperatorInput]],
    scorer: SaliencyScorer,
    report_progress: ProgressCallback,
) -> EditPlan:
    """Return each region's lowest-cost candidate. `inputs` is keyed by `Operator.can_erase`.

    A plausible fill is final: later operators are not tried in its region.
    """
    region_count = len(scorer.original_fractions)
    plan: list[RegionEdit | None] = [None] * region_count
    best_costs = np.full(region_count, np.inf)
    for operator_index, operator in enumerate(operators):
        candidates: list[list[RegionEdit]] = [[] for _ in plan]
        for index, (context, mask, preserves_hue) in enumerate(inputs[operator.can_erase]):
            if preserves_hue and operator.changes_hue:
                continue
            if _is_plausible_fill(plan[index]) and not scorer.target_ratios[index]:
                continue
            check_cancelled = partial(
                report_progress, (operator_index + index / region_count) / len(operators)
            )
            check_cancelled()
            parameter_sets = operator.create_initial_parameters(
                replace(context, check_cancelled=check_cancelled)
            )
            candidates[index] = [RegionEdit(operator, x, mask) for x in parameter_sets]
        # One prediction scores one candidate in every region.
        for row in zip_longest(*candidates):
            trial = [candidate or edit for candidate, edit in zip(row, plan, strict=True)]
            costs = scorer.compute_costs(trial)
            if operator.can_erase and len(operators) > 1:
                # `auto` never blends a fill, so one that overshoots a non-zero target misses it.
                costs += np.sqrt((-scorer.compute_target_errors(trial)).clip(0))
            is_better = (costs < best_costs) & [candidate is not None for candidate in row]
            plan = _select_edits(is_better, trial, plan)
            best_costs = np.where(is_better, costs, best_costs)
    return plan


def optimize_edits(
    plan: EditPlan,
    working_image: ImageSampler,
    scorer: SaliencyScorer,
    report_progress: ProgressCallback,
) -> EditPlan:
    """Run Adam in rounds while the whole photo's saliency confirms a gain in some region."""
    is_salient = scorer.predict_fractions(plan) > MIN_FILL_SALIENCY * scorer.area_fractions
    edits_by_index = {
        index: edit
        for index, edit in enumerate(plan)
        if edit and edit.parameters.constraints and (is_salient[index] or not _is_fill(edit))
    }
    if not edits_by_index:
        return plan
    indices, edits = list(edits_by_index), list(edits_by_index.values())
    optimizer = EditOptimizer(edits, working_image, scorer.target_factor, scorer.model)
    best_costs, step_count = scorer.compute_costs(plan), FIRST_ROUND_STEP_COUNT
    while optimizer.progress < 1:
        optimized = dict(
            zip(indices, optimizer.run_steps(step_count, report_progress), strict=True)
        )
        trial = [optimized.get(index, edit) for index, edit in enumerate(plan)]
        costs = scorer.compute_costs(trial)
        is_better = costs + MIN_COST_GAIN < best_costs
        if not is_better[indices].any():
            break
        plan = _select_edits(is_better, trial, plan)
        best_costs = np.where(is_better, costs, best_costs)
        step_count = ROUND_STEP_COUNT
    return plan


def bisect_blend_weights(plan: EditPlan, scorer: SaliencyScorer, is_automatic: bool) -> EditPlan:
    """Blend the edits that overshoot their target back to it. `auto` keeps its fills opaque."""
    if not scorer.target_ratios.any():
        return plan
    overshoots = scorer.compute_target_errors(plan) < 0
    overshoots &= [not (is_automatic and _is_fill(edit)) for edit in plan]
    if not overshoots.any():
        return plan
    weights = np.where(overshoots, 0.5, 1)
    for step in range(BISECTION_STEP_COUNT):
        errors = scorer.compute_target_errors(_set_blend_weights(plan, weights))
        weights += overshoots * np.sign(errors) / 2 ** (step + 2)
    return _set_blend_weights(plan, weights)


def discard_ineffective_edits(
    plan: EditPlan, scorer: SaliencyScorer, is_automatic: bool
) -> EditPlan:
    """Discard adjustments with no gain. An erasure is kept even if saliency does not fall."""
    before, after = scorer.original_fractions, scorer.predict_fractions(plan)
    gains = np.abs(1 - scorer.target_ratios) - scorer.compute_target_errors(plan)
    if is_automatic:
        is_ineffective = gains < MIN_RELATIVE_GAIN
    else:
        is_ineffective = (gains < -MAX_RELATIVE_REGRESSION) & (
            np.abs(after - before) > MIN_SIGNIFICANT_FRACTION
        )
    is_ineffective |= after == before  # as when a gray photo is recolored
    is_ineffective &= [not _is_fill(edit) for edit in plan]
    return _select_edits(is_ineffective, [None] * len(plan), plan)


def _is_fill(edit: RegionEdit | None) -> bool:
    return edit is not None and edit.operator.can_erase


def _is_plausible_fill(edit: RegionEdit | None) -> bool:
    return edit is not None and (edit.parameters.confidence or 0) >= MIN_ERASE_CONFIDENCE


def _select_edits(
    condition: NDArray[np.bool_], if_true: EditPlan, if_false: EditPlan
) -> list[RegionEdit | None]:
    return [a if flag else b for flag, a, b in zip(condition, if_true, if_false, strict=True)]


def _set_blend_weights(plan: EditPlan, weights: DoubleArray) -> EditPlan:
    pairs = zip(plan, weights.tolist(), strict=True)
    return [edit and replace(edit, blend_weight=weight) for edit, weight in pairs]
