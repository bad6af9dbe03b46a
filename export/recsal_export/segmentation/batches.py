"""Training batches: crops around objects, with simulated prompts. Coordinates span [-1, 1]."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from recsal.networks.crop_network import MAX_POINT_COUNT
from recsal_export.data.batched_augmentation import (
    create_axes,
    crop_images,
    jitter_batch_colors,
    sample_crop_grid,
    sample_uniform,
)
from recsal_export.segmentation.network import OUTPUT_STRIDE
from recsal_export.segmentation.object_store import ALL_OBJECTS, ObjectStore, ObjectTable

type Task = Literal["click", "box", "subject"]

BOX_CROP_MARGIN_RANGE, CLICK_CROP_MARGIN_RANGE = (0.08, 0.45), (0.1, 0.6)  # of the object, per side
BOX_PADDING_RANGE = (-0.1, 0.15)  # of the object, per side; negative draws become tight
MIN_CROP_SIZE = 0.16
MAX_CROP_ASPECT_RATIO = 3
MAX_WHOLE_PHOTO_INSET = 0.25
ZOOM_OUT_RANGE = (-0.8, 1.5)  # clipped to [0, 1]: 0 is the near crop, and 1 the whole photo
# The probabilities of three clicks and two exclusions. The last point is reserved for a correction.
POINT_LABELS = (1, 1, 1, -1, -1)
POINT_PROBABILITIES = {
    "click": (1, 0.15, 0.07, 0.12, 0.05),
    "box": (0.2, 0.05, 0, 0.08, 0.03),
    "subject": (0, 0, 0, 0, 0),
}
MIN_CORRECTED_ERROR = 0.05  # of the object's area


class Batch(NamedTuple):
    images: Tensor  # (N, 3, S, S)
    points: Tensor  # (N, MAX_POINT_COUNT, 3)
    boxes: Tensor  # (N, 4)
    masks: Tensor  # (N, 1, S / OUTPUT_STRIDE, S / OUTPUT_STRIDE) coverage in [0, 1]
    categories: Tensor  # (N,)


def concatenate_batches(batches: Iterable[Batch]) -> Batch:
    return Batch(*map(torch.cat, zip(*batches, strict=True)))


def create_batch(store: ObjectStore, rows: ObjectTable, task: Task, side: int) -> Batch:
    """Return one augmented crop of `side` pixels, and its prompts, for each of `rows`."""
    count, device = len(rows.values), rows.values.device
    lower, upper = sample_crop_bounds(rows.bounds, task)
    grid = sample_crop_grid((lower + upper) / 2, (upper - lower) / 2, (side, side))
    images = jitter_batch_colors(crop_images(store.photos.get_images(rows.photo_indices), grid))
    label_maps = store.label_maps[rows.photo_indices, None]
    values = rows.values.to(torch.uint8).view(-1, 1, 1, 1)
    is_labeled = label_maps != 0
    is_object = is_labeled & ((label_maps == values) | (values == ALL_OBJECTS))
    mask_grid = (grid[:, ::OUTPUT_STRIDE, ::OUTPUT_STRIDE] + grid[:, 1::2, 1::2]) / 2
    masks, labeled = crop_images(torch.cat([is_object, is_labeled], 1).float(), mask_grid).split(
        1, 1
    )

    points, boxes = images.new_zeros(count, MAX_POINT_COUNT, 3), images.new_zeros(count, 4)
    if task != "subject":
        blurred = blur_masks(masks)
        surroundings = (1 - masks) * (blurred + 0.02) * (1 + 8 * labeled)
        positions = [sample_points(masks * blurred**2, 3), sample_points(surroundings, 2)]
        points[:, : len(POINT_LABELS), :2] = torch.cat(positions, 1)
        is_used = torch.rand(count, len(POINT_LABELS), device=device)
        for index, probability in enumerate(POINT_PROBABILITIES[task]):
            points[:, index, 2] = (is_used[:, index] < probability) * POINT_LABELS[index]
    if task == "box":
        boxes = sample_boxes(masks > 0.5)
    return Batch(images, points, boxes, masks, rows.categories)


def sample_crop_bounds(bounds: Tensor, task: Task) -> tuple[Tensor, Tensor]:
    """Return the (N, 2) lower and upper corners of crops inside the photo."""
    count, device = len(bounds), bounds.device
    insets = sample_uniform(
        (-MAX_WHOLE_PHOTO_INSET, MAX_WHOLE_PHOTO_INSET), count, 4, device=device
    )
    whole_lower, whole_upper = insets[:, :2].relu() - 1, 1 - insets[:, 2:].relu()
    if task == "subject":
        return whole_lower, whole_upper
    lower, upper = bounds[:, :2], bounds[:, 2:]
    margin_range = BOX_CROP_MARGIN_RANGE if task == "box" else CLICK_CROP_MARGIN_RANGE
    margins = sample_uniform(margin_range, 2, count, 2, device=device) * (upper - lower)
    lower, upper = lower - margins[0], upper + margins[1]
    min_size = ((upper - lower).amax(1, keepdim=True) / MAX_CROP_ASPECT_RATIO).clamp(MIN_CROP_SIZE)
    padding = (min_size - (upper - lower)).relu() / 2
    lower, upper = (lower - padding).clamp(min=-1), (upper + padding).clamp(max=1)
    if task == "box":
        return lower, upper
    zoom_out = sample_uniform(ZOOM_OUT_RANGE, count, 1, device=device).clamp(0, 1) ** 2
    return (
        lower.lerp(whole_lower.minimum(lower), zoom_out),
        upper.lerp(whole_upper.maximum(upper), zoom_out),
    )


def blur_masks(masks: Tensor) -> Tensor:
    coarse = F.avg_pool2d(F.avg_pool2d(masks, 4), 3, 1, 1)
    return F.interpolate(coarse, masks.shape[2:], mode="bilinear")


def sample_points(weights: Tensor, count: int) -> Tensor:
    """Sample (N, count, 2) positions in proportion to (N, 1, S, S) `weights`."""
    side = weights.shape[-1]
    totals = weights.flatten(1).cumsum(1)
    draws = torch.rand(len(weights), count, device=weights.device) * totals[:, -1:]
    cells = torch.searchsorted(totals, draws).clamp(max=side**2 - 1)
    corners = torch.stack([cells % side, cells // side], -1).float()
    return (corners + torch.rand_like(corners)) * 2 / side - 1


def sample_boxes(masks: Tensor) -> Tensor:
    """Return (N, 4) tight or loose boxes around (N, 1, S, S) bool `masks`; zeros for empty ones."""
    axis = create_axes((masks.shape[2], masks.shape[3]), masks.device)[0][0]
    profiles = torch.cat([masks.any(2), masks.any(3)], 1)  # (N, 2, S)
    half_pixel = 1 / masks.shape[-1]
    lower = axis.where(profiles, 1).amin(2) - half_pixel
    upper = axis.where(profiles, -1).amax(2) + half_pixel
    scale = sample_uniform(BOX_PADDING_RANGE, len(masks), 1, device=masks.device).relu()
    padding = scale * sample_uniform((-0.2, 1.2), 2, len(masks), 2, device=masks.device)
    boxes = torch.cat(
        [lower - padding[0] * (upper - lower), upper + padding[1] * (upper - lower)], 1
    )
    return boxes.clamp(-1, 1) * profiles[:, :1].any(2)


def correct_worst_samples(batch: Batch, logits: Tensor, count: int) -> Batch:
    """Return the `count` prompted samples with the largest errors, each with a click on its error.

    A user excludes what the network wrongly included, which random exclusions rarely hit.
    """
    signed_errors = batch.masks - logits.sigmoid()
    errors = signed_errors.abs()
    is_prompted = (batch.points[:, 0, 2] > 0) | (batch.boxes[:, 2] > batch.boxes[:, 0])
    priorities = (errors.sum((1, 2, 3)) / (batch.masks.sum((1, 2, 3)) + 1)).clamp(max=1)
    indices = (priorities * torch.rand_like(priorities) * is_prompted).topk(count).indices
    worst, errors = Batch(*(field[indices] for field in batch)), errors[indices]
    positions = sample_points(errors**4 * blur_masks(errors) ** 2, 1)
    labels = crop_images(signed_errors[indices], positions[:, None]).sign().view(-1, 1, 1)
    labels *= ((priorities > MIN_CORRECTED_ERROR) & is_prompted)[indices, None, None]
    worst.points[:, -1:] = torch.cat([positions, labels], 2)
    return worst
