"""Validation of the editing calls' options. Every error names its option."""

import threading
from collections.abc import Callable
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import FloatImage
from recsal.errors import Cancelled
from recsal.image.geometry import Shape, has_same_aspect_ratio
from recsal.operators.base import Operator
from recsal.operators.registry import OPERATOR_NAMES, OPERATOR_REGISTRY
from recsal.regions.margin import Margin

MAX_MARGIN_PX = 1000


def validate_strength(strength: object) -> None:
    if not isinstance(strength, Real):
        raise TypeError(f"strength must be a number, got {strength!r}")
    if not 0 <= float(strength) <= 1:
        raise ValueError(f"strength must be from 0 to 1, got {strength!r}")


def parse_margin(margin: object) -> Margin:
    message = f"margin must be 'auto' or an integer in [0, {MAX_MARGIN_PX}] pixels, got {margin!r}"
    if isinstance(margin, str):
        if margin == "auto":
            return "auto"
    elif isinstance(margin, bool) or not isinstance(margin, Integral):
        raise TypeError(message)
    elif 0 <= int(margin) <= MAX_MARGIN_PX:
        return int(margin)
    raise ValueError(message)


def resolve_operators(operator: object, automatic_operators: list[Operator]) -> list[Operator]:
    if isinstance(operator, Operator):
        return [operator]
    message = (
        f"operator must be an Operator or one of {['auto', *OPERATOR_NAMES]}, got {operator!r}"
    )
    if not isinstance(operator, str):
        raise TypeError(message)
    if operator == "auto":
        return automatic_operators
    if operator not in OPERATOR_NAMES:
        raise ValueError(message)
    return [OPERATOR_REGISTRY[operator]()]


def parse_target(target: ArrayLike, increases_saliency: bool, shape: Shape) -> FloatImage:
    """Return `target` as a float32 scalar or map."""
    try:
        values = np.asarray(target, np.float32)
    except (TypeError, ValueError) as error:
        raise TypeError(f"target must be a number or a 2-D map of numbers: {error}") from error
    if (is_invalid := ~(np.isfinite(values) & (values >= 0))).any():
        raise ValueError(f"target must be finite and not negative, got {values[is_invalid][0]}")
    if values.ndim == 0:
        if values <= 1 if increases_saliency else values >= 1:
            bound = "above" if increases_saliency else "below"
            raise ValueError(
                f"target is a factor of the saliency, so it must be {bound} 1, got {target!r}"
            )
    elif values.ndim != 2 or not values.size or not has_same_aspect_ratio(values.shape, shape):
        raise ValueError(f"a target map must have the aspect ratio of {shape}, got {values.shape}")
    return values


def create_progress_callback(
    progress: Callable[[float], None] | None, cancel: threading.Event | None
) -> Callable[[float], None]:
    """Return a callback that calls `progress`, then raises `Cancelled` if `cancel` is set."""
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be callable or None, got {progress!r}")
    if cancel is not None and not hasattr(cancel, "is_set"):
        raise TypeError(f"cancel must be a threading.Event or None, got {cancel!r}")

    def report_progress(fraction: float) -> None:
        if progress is not None:
            progress(fraction)
        if cancel is not None and cancel.is_set():
            raise Cancelled("the edit was cancelled")

    return report_progress
