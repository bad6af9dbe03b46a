"""The segmenter's training loss."""

import torch.nn.functional as F
from torch import Tensor

from recsal_export.segmentation.batches import Batch
from recsal_export.segmentation.label_format import Category
from recsal_export.segmentation.network import Segmentation

PIXEL_LOSS_WEIGHT, IOU_SCORE_LOSS_WEIGHT, PERSON_LOSS_WEIGHT = 1.5, 0.3, 0.4


def compute_iou(predicted: Tensor, expected: Tensor) -> Tensor:
    """Return the (N,) IoU of (N, 1, H, W) coverages in [0, 1]. It is 1 if both are empty."""
    intersection = (predicted * expected).sum((1, 2, 3))
    return (intersection + 0.1) / ((predicted + expected).sum((1, 2, 3)) - intersection + 0.1)


def compute_loss(output: Segmentation, batch: Batch) -> Tensor:
    logits, (iou_logits, person_logits) = output.logits, output.score_logits.unbind(1)
    iou = compute_iou((logits > 0).float(), (batch.masks > 0.5).float())
    person_loss = F.binary_cross_entropy_with_logits(
        person_logits,
        (batch.categories == Category.PERSON).float(),
        (batch.categories != Category.UNKNOWN).float(),
    )
    return (
        (1 - compute_iou(logits.sigmoid(), batch.masks).mean())
        + PIXEL_LOSS_WEIGHT * F.binary_cross_entropy_with_logits(logits, batch.masks)
        + IOU_SCORE_LOSS_WEIGHT * F.binary_cross_entropy_with_logits(iou_logits, iou)
        + PERSON_LOSS_WEIGHT * person_loss
    )
