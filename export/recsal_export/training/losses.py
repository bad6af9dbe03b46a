"""RecSal's losses. Maps are (..., h, w) and sum to 1; each metric returns one value per map."""

import torch
import torch.nn.functional as F
from torch import Tensor

from recsal_export.modeling.network import Prediction, to_density

SPATIAL_AXES = (-2, -1)
EPSILON = 1e-12
LOSS_WEIGHTS = {"kl": 2.0, "cc": 2.0, "sim": 5.0, "nss": 1.0}  # the paper's alpha to delta


def standardize_maps(maps: Tensor) -> Tensor:
    variance, mean = torch.var_mean(maps, SPATIAL_AXES, correction=0, keepdim=True)
    return (maps - mean) * torch.rsqrt(variance + EPSILON**1.5)


def normalize_maps(maps: Tensor) -> Tensor:
    return maps / (maps.sum(SPATIAL_AXES, keepdim=True) + EPSILON)


def compute_kl(predicted: Tensor, density: Tensor) -> Tensor:
    return (density * torch.log((density + EPSILON) / (predicted + EPSILON))).sum(SPATIAL_AXES)


def compute_cc(predicted: Tensor, density: Tensor) -> Tensor:
    return (standardize_maps(predicted) * standardize_maps(density)).mean(SPATIAL_AXES)


def compute_sim(predicted: Tensor, density: Tensor) -> Tensor:
    return torch.minimum(predicted, density).sum(SPATIAL_AXES)


def compute_nss(predicted: Tensor, fixations: Tensor) -> Tensor:
    return (standardize_maps(predicted) * fixations).sum(SPATIAL_AXES)


def compute_recsal_loss(
    prediction: Prediction, targets: Tensor, auxiliary_weight: float, density_weight: float = 0.0
) -> Tensor:
    """Return the paper's equation 3 plus its auxiliary loss.

    `targets` is from `create_target_maps`. `density_weight` adds KL and CC of the first map.
    """
    logits = torch.cat([prediction.maps, prediction.sequence], 1)
    maps = normalize_maps(F.interpolate(to_density(logits), targets.shape[2:], mode="bilinear"))
    targets = normalize_maps(targets)
    density, fixations = targets[:, 0], targets[:, 1]
    loss = (
        LOSS_WEIGHTS["kl"] * compute_kl(maps[:, 0], density)
        + LOSS_WEIGHTS["cc"] * (1 - compute_cc(maps[:, 1], density))
        + LOSS_WEIGHTS["sim"] * (1 - compute_sim(maps[:, 2], density))
        - LOSS_WEIGHTS["nss"] * compute_nss(maps[:, 3], fixations)
    )
    if density_weight:
        density_loss = compute_kl(maps[:, 0], density) + 1 - compute_cc(maps[:, 0], density)
        loss = loss + density_weight * density_loss
    if step_count := prediction.sequence.shape[1]:
        loss = loss - auxiliary_weight * compute_nss(
            maps[:, 4:], targets[:, 2 : 2 + step_count]
        ).mean(1)
    return loss.mean()
