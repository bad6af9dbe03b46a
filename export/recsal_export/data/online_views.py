"""Batches of random crops and local edits, rendered on the training device."""

import torch
from torch import Tensor

from recsal.image.geometry import Shape
from recsal_export.data.batched_augmentation import (
    create_axes,
    sample_crop_grid,
    sample_flags,
    sample_uniform,
    transform_colors,
)

ASPECT_DISTORTION_RANGE = (0.9, 1.11)
ELLIPSE_CENTER_RANGE, ELLIPSE_RADIUS_RANGE = (-0.85, 0.85), (0.06, 0.35)
ELLIPSE_AXIS_SCALE_RANGE, ELLIPSE_EDGE_SLOPE_RANGE = (0.6, 1.4), (2, 12)
COLLAGE_PROBABILITY, COLLAGE_BOUNDARY_RANGE = 0.15, (-0.4, 0.6)
PASTE_PROBABILITY, PATCH_PROBABILITY, RECOLOR_PROBABILITY = 0.15, 0.15, 0.25
PATCH_OFFSET_RANGE = (0.1, 0.3)  # of the view's sides
RECOLOR_SATURATION_RANGE, RECOLOR_CONTRAST_RANGE = (-0.5, 2), (0.2, 1.5)
RECOLOR_OFFSET_RANGE, RECOLOR_CONTRAST_PIVOT = (-0.15, 0.15), 0.45


def sample_view_grid(
    aspect_ratios: Tensor, shape: Shape, scale_range: tuple[float, float]
) -> Tensor:
    """Return the sampling grid of one random crop of `shape` per photo.

    `scale_range` is relative to the largest crop that fits, to which larger scales are clamped.
    """
    count, device = len(aspect_ratios), aspect_ratios.device
    distortions = sample_uniform(ASPECT_DISTORTION_RANGE, count, device=device)
    ratios = shape[1] / shape[0] / aspect_ratios * distortions
    scales = sample_uniform(scale_range, count, 1, device=device).clamp(max=1)
    half_sizes = torch.stack([ratios, 1 / ratios], 1).clamp(max=1) * scales
    centers = sample_uniform((-1, 1), count, 2, device=device) * (1 - half_sizes)
    return sample_crop_grid(centers, half_sizes, shape)


def apply_random_edits(views: Tensor) -> Tensor:
    """Add collages, pasted and shifted patches, and recolored regions to some of `views`."""
    count, device = len(views), views.device
    x, _ = create_axes((views.shape[2], views.shape[3]), device)
    boundaries = sample_uniform(COLLAGE_BOUNDARY_RANGE, count, 1, 1, 1, device=device)
    is_other_tile = (x > boundaries) & sample_flags(COLLAGE_PROBABILITY, count, device)
    alpha = torch.maximum(is_other_tile.float(), _sample_ellipses(views, PASTE_PROBABILITY))
    views = torch.lerp(views, views.roll(1, 0), alpha)

    fractions = torch.empty(2).uniform_(*PATCH_OFFSET_RANGE) * torch.randn(2).sign()
    shifted = views.roll((fractions * torch.tensor(views.shape[2:])).int().tolist(), (2, 3))
    views = torch.lerp(views, shifted, _sample_ellipses(views, PATCH_PROBABILITY))

    saturation = sample_uniform(RECOLOR_SATURATION_RANGE, count, 1, 1, 1, device=device)
    contrast = sample_uniform(RECOLOR_CONTRAST_RANGE, count, 1, 1, 1, device=device)
    offset = sample_uniform(RECOLOR_OFFSET_RANGE, count, 3, 1, 1, device=device)
    offset += (1 - contrast) * RECOLOR_CONTRAST_PIVOT
    recolored = transform_colors(views, saturation, contrast, offset)
    return torch.lerp(views, recolored, _sample_ellipses(views, RECOLOR_PROBABILITY))


def _sample_ellipses(views: Tensor, probability: float) -> Tensor:
    """Return (N, 1, H, W) alphas, each of which has a soft ellipse with `probability`."""
    shape, device = (len(views), 1, 1, 1), views.device
    x, y = create_axes((views.shape[2], views.shape[3]), device)
    centers = sample_uniform(ELLIPSE_CENTER_RANGE, 2, *shape, device=device)
    radii = sample_uniform(ELLIPSE_AXIS_SCALE_RANGE, 2, *shape, device=device)
    radii *= sample_uniform(ELLIPSE_RADIUS_RANGE, *shape, device=device)
    distances = ((x - centers[0]) / radii[0]).square() + ((y - centers[1]) / radii[1]).square()
    slopes = sample_uniform(ELLIPSE_EDGE_SLOPE_RANGE, *shape, device=device)
    return ((1 - distances) * slopes).clamp_(0, 1) * sample_flags(probability, len(views), device)
