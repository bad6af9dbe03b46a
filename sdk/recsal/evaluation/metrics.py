"""The standard saliency metrics (Bylinskii et al. 2018), as the MIT benchmark defines them.

Maps may have any scale. Fixations are in the map's pixels, and each duplicate counts.
"""

import numpy as np
from numpy.typing import ArrayLike

from recsal.array_types import DoubleArray, IntArray

EPSILON = 2.2204e-16  # MATLAB's eps, as in the benchmark


def kl(saliency: ArrayLike, density: ArrayLike) -> float:
    """Compute the KL divergence KL(`density` || `saliency`).

    Args:
        saliency: The predicted (H, W) map.
        density: The ground truth map, of the same shape.

    Returns:
        The divergence in nats. Lower is better.

    Raises:
        ValueError: A map is not finite, or the shapes differ.
    """
    predicted, reference = map(_normalize_sum, _validate_maps(saliency=saliency, density=density))
    return float((reference * np.log(EPSILON + reference / (predicted + EPSILON))).sum())


def cc(saliency: ArrayLike, density: ArrayLike) -> float:
    """Compute Pearson's correlation between two maps.

    Args:
        saliency: The predicted (H, W) map.
        density: The ground truth map, of the same shape.

    Returns:
        A value in [-1, 1], or 0 if a map is constant.

    Raises:
        ValueError: A map is not finite, or the shapes differ.
    """
    return float(
        np.multiply(
            *map(_standardize_map, _validate_maps(saliency=saliency, density=density))
        ).mean()
    )


def sim(saliency: ArrayLike, density: ArrayLike) -> float:
    """Compute the histogram intersection of two maps, each normalized to a sum of 1.

    Args:
        saliency: The predicted (H, W) map.
        density: The ground truth map, of the same shape.

    Returns:
        A value in [0, 1].

    Raises:
        ValueError: A map is not finite, or the shapes differ.
    """
    return float(
        np.minimum(*map(_normalize_sum, _validate_maps(saliency=saliency, density=density))).sum()
    )


def nss(saliency: ArrayLike, fixations: ArrayLike) -> float:
    """Compute the normalized scanpath saliency.

    Args:
        saliency: The predicted (H, W) map.
        fixations: (N, 2) x and y of the recorded fixations.

    Returns:
        The mean z-score of `saliency` at `fixations`.

    Raises:
        ValueError: `saliency` is not a finite map, or a point is outside it.
    """
    return float(
        _sample_map(_standardize_map(*_validate_maps(saliency=saliency)), fixations).mean()
    )


def auc_judd(saliency: ArrayLike, fixations: ArrayLike) -> float:
    """Compute the ROC AUC of fixated against other pixels, thresholded at each fixated value.

    Args:
        saliency: The predicted (H, W) map.
        fixations: (N, 2) x and y of the recorded fixations.

    Returns:
        A value in [0, 1]. A constant map scores 0.5.

    Raises:
        ValueError: `saliency` is not a finite map, or a point is outside it.
    """
    (values,) = _validate_maps(saliency=saliency)
    unfixated = np.ones(values.shape, bool)
    unfixated[_get_pixel_indices(fixations, values.shape)] = False
    positives = _sample_map(values, fixations)
    return _compute_roc_area(positives, values[unfixated], np.unique(positives))


def auc_borji(saliency: ArrayLike, fixations: ArrayLike, splits: int = 100, seed: int = 0) -> float:
    """Compute the ROC AUC of fixated against uniformly sampled pixels.

    Args:
        saliency: The predicted (H, W) map.
        fixations: (N, 2) x and y of the recorded fixations.
        splits: The number of sets of `len(fixations)` negatives to sample.
        seed: The seed of the sampling.

    Returns:
        A value in [0, 1]. A constant map scores 0.5.

    Raises:
        ValueError: `saliency` is not a finite map, a point is outside it, `splits` is below 1, or
            `seed` is negative.
    """
    (values,) = _validate_maps(saliency=saliency)
    return _compute_sampled_auc(_sample_map(values, fixations), values.ravel(), splits, seed)


def shuffled_auc(
    saliency: ArrayLike, fixations: ArrayLike, others: ArrayLike, splits: int = 100, seed: int = 0
) -> float:
    """Compute `auc_borji` against other photos' fixations, which discounts center bias.

    Args:
        saliency: The predicted (H, W) map.
        fixations: (N, 2) x and y of the recorded fixations.
        others: (M, 2) fixations on other photos, from which the negatives are sampled.
        splits: The number of sets of `len(fixations)` negatives to sample.
        seed: The seed of the sampling.

    Returns:
        A value in [0, 1]. A center prior scores about 0.5.

    Raises:
        ValueError: `saliency` is not a finite map, a point is outside it, `splits` is below 1, or
            `seed` is negative.
    """
    (values,) = _validate_maps(saliency=saliency)
    return _compute_sampled_auc(
        _sample_map(values, fixations), _sample_map(values, others, "others"), splits, seed
    )


def information_gain(saliency: ArrayLike, fixations: ArrayLike, baseline: ArrayLike) -> float:
    """Compute the mean log-likelihood ratio of the fixations under two maps.

    Args:
        saliency: The predicted (H, W) map.
        fixations: (N, 2) x and y of the recorded fixations.
        baseline: A map of the same shape, usually a center prior.

    Returns:
        The gain over `baseline`, in bits per fixation.

    Raises:
        ValueError: A map is not finite, the shapes differ, or a point is outside them.
    """
    predicted, reference = (
        _sample_map(_normalize_sum(values), fixations)
        for values in _validate_maps(saliency=saliency, baseline=baseline)
    )
    return float((np.log2(EPSILON + predicted) - np.log2(EPSILON + reference)).mean())


def _convert_to_array(name: str, values: ArrayLike) -> DoubleArray:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        actual = type(values).__name__
        raise ValueError(f"{name} must be an array of numbers, got {actual} ({error})") from error


def _validate_maps(**maps: ArrayLike) -> list[DoubleArray]:
    arrays = [_convert_to_array(name, values) for name, values in maps.items()]
    for name, values in zip(maps, arrays, strict=True):
        if values.ndim != 2 or not values.size:
            raise ValueError(f"{name} must be a non-empty (H, W) map, got shape {values.shape}")
        if values.shape != arrays[0].shape:
            raise ValueError(f"{name} must be a map of shape {arrays[0].shape}, got {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} must be a finite map, got NaN or infinity")
    return arrays


def _normalize_sum(values: DoubleArray) -> DoubleArray:
    values = values - min(values.min(), 0)
    total = values.sum()
    return values / total if total else np.full(values.shape, 1 / values.size)


def _standardize_map(values: DoubleArray) -> DoubleArray:
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros(values.shape)


def _get_pixel_indices(
    fixations: ArrayLike, shape: tuple[int, ...], name: str = "fixations"
) -> tuple[IntArray, IntArray]:
    points = _convert_to_array(name, fixations)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"{name} must have shape (N, 2) with N >= 1, got {points.shape}")
    if not ((points >= -0.5) & (points < shape[::-1])).all():
        raise ValueError(f"a point of {name} lies outside the {shape[1]}x{shape[0]} map")
    x, y = np.minimum(np.rint(points), np.subtract(shape[::-1], 1)).astype(np.intp).T
    return y, x


def _sample_map(values: DoubleArray, fixations: ArrayLike, name: str = "fixations") -> DoubleArray:
    return values[_get_pixel_indices(fixations, values.shape, name)]


def _compute_roc_area(
    positives: DoubleArray, negatives: DoubleArray, thresholds: DoubleArray
) -> float:
    true_positive_rate, false_positive_rate = (
        np.r_[1, 1 - np.searchsorted(np.sort(values), thresholds) / len(values), 0]
        for values in (positives, negatives)
    )
    return float(-np.trapezoid(true_positive_rate, false_positive_rate))


def _compute_sampled_auc(
    positives: DoubleArray, negative_candidates: DoubleArray, splits: int, seed: int
) -> float:
    for name, value, minimum in (("splits", splits, 1), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < minimum:
            raise ValueError(f"{name} must be an integer of at least {minimum}, got {value!r}")
    # The mean AUC over the splits equals the AUC against their pooled negatives.
    negatives = np.random.default_rng(seed).choice(negative_candidates, splits * len(positives))
    return _compute_roc_area(positives, negatives, np.union1d(positives, negatives))
