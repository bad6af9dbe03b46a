"""The segmenter: MobileNetV3 with prompt maps, a small transformer and a pyramid decoder."""

from itertools import pairwise
from typing import Any, NamedTuple

import timm
import torch
import torch.nn.functional as F
from timm.layers.attention import Attention
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from recsal_export.data.batched_augmentation import create_axes
from recsal_export.modeling.encoders import TIMM_CHECKPOINTS
from recsal_export.modeling.network import IMAGENET_DEVIATION, IMAGENET_MEAN

SIZE_MULTIPLE = 32
OUTPUT_STRIDE = 2
CLICK_SIGMAS = (0.06, 0.3)  # in crop coordinates, which span [-1, 1]
BOX_EDGE_SLOPE = 20  # a box's edge is a ramp of 1 / BOX_EDGE_SLOPE in crop coordinates
PROMPT_CHANNEL_COUNT = 8
DECODER_WIDTHS = (160, 96, 64, 32)  # at strides 32, 16, 8 and 4
TRANSFORMER_DEPTH, ATTENTION_HEAD_COUNT = 2, 5


class Segmentation(NamedTuple):
    logits: Tensor  # (N, 1, S / OUTPUT_STRIDE, S / OUTPUT_STRIDE)
    score_logits: Tensor  # (N, 2): of the mask's IoU, and of the object being a person


def rasterize_prompts(points: Tensor, boxes: Tensor, side: int) -> Tensor:
    """Return (N, PROMPT_CHANNEL_COUNT, side, side) maps. The first is the clicks' narrow Gaussian.

    Args:
        points: (N, K, 3): x, y, and a label: 1 for a click, -1 for an exclusion, 0 if unused.
        boxes: (N, 4): x0, y0, x1, y1, or zeros for no box.
        side: The maps' height and width.
    """
    x, y = create_axes((side, side), points.device)
    labels = points[:, None, :, 2:]
    weights = torch.cat([labels, -labels], 1).relu()  # (N, 2, K, 1)
    dx, dy = x - points[:, None, :, :1], x - points[:, None, :, 1:2]  # (N, 1, K, side)
    maps = []
    for sigma in CLICK_SIGMAS:
        columns, rows = (torch.exp(offset * offset * (-0.5 / sigma**2)) for offset in (dx, dy))
        maps.append(((rows * weights).mT @ columns).clamp(0, 1))
    x0, y0, x1, y1 = boxes[:, :, None, None].split(1, 1)

    def compute_inside(axis: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
        rising, falling = (
            ((axis - edge) * BOX_EDGE_SLOPE + 0.5).clamp(0, 1) for edge in (lower, upper)
        )
        return rising - falling

    box = compute_inside(x, x0, x1) * compute_inside(y, y0, y1)
    is_prompted = (weights[:, :1].sum(2, keepdim=True) + (x1 - x0) * side).clamp(0, 1)
    zeros = box * 0
    return torch.cat([*maps, box, zeros + is_prompted, zeros + x, zeros + y], 1)


def create_conv(input_width: int, output_width: int, kernel_size: int) -> nn.Sequential:
    conv = nn.Conv2d(input_width, output_width, kernel_size, padding=kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(output_width), nn.ReLU(inplace=True))


def pool_features(features: Tensor, weights: Tensor) -> Tensor:
    """Return the (N, C, 1, 1) mean of `features` under (N, 1, h, w) `weights`."""
    weights = weights / (weights.sum((2, 3), keepdim=True) + 1e-2)
    return (features * weights.to(features.dtype)).sum((2, 3), keepdim=True)


class DecoderStage(nn.Module):
    """Doubles the resolution, and adds an encoder feature map and the prompts."""

    def __init__(self, input_width: int, skip_width: int, width: int, has_comparison: bool) -> None:
        super().__init__()
        self.reducer = nn.Conv2d(input_width, width, 1)
        self.lateral = create_conv(skip_width + PROMPT_CHANNEL_COUNT, width, 1)
        self.comparison = create_conv(width, width, 1) if has_comparison else None
        self.mixer = create_conv(width, width, 3)

    def forward(self, x: Tensor, skip: Tensor, prompts: Tensor) -> Tensor:
        skip = self.lateral(torch.cat([skip, prompts.to(skip.dtype)], 1))
        x = F.interpolate(self.reducer(x), scale_factor=2, mode="bilinear").to(skip.dtype) + skip
        if self.comparison is not None:
            difference = skip - pool_features(skip, prompts[:, :1]).to(skip.dtype)
            x = x + self.comparison(difference * difference)  # the distance to the clicked features
        output: Tensor = self.mixer(x)
        return output


class Segmenter(nn.Module):
    """Segments the prompted object of a square crop or, without a prompt, its subject.

    Args:
        size: The input's side at inference. Any multiple of `SIZE_MULTIPLE` can be trained on.
        pretrained: Whether to fetch the encoder's ImageNet weights from the hub.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, size: int, pretrained: bool) -> None:
        super().__init__()
        self.size = size
        body: Any = timm.create_model(TIMM_CHECKPOINTS["mobilenetv3"], pretrained=pretrained)
        stages = body.blocks
        # The stem is the stages up to stride 8, which receive no prompt.
        self.stem = nn.ModuleList([nn.Sequential(body.conv_stem, body.bn1, *stages[:2]), stages[2]])
        self.encoder = nn.ModuleList([nn.Sequential(*stages[3:5]), nn.Sequential(*stages[5:])])
        *skip_widths, deepest_width = (info["num_chs"] for info in body.feature_info[1:])
        self.injections = nn.ModuleList(
            nn.Conv2d(PROMPT_CHANNEL_COUNT, width, 1) for width in skip_widths[1:]
        )
        width = DECODER_WIDTHS[0]
        self.projection = create_conv(deepest_width, width, 1)
        self.prompt_embedding = nn.Conv2d(PROMPT_CHANNEL_COUNT, width, 4, 4)
        self.transformer = nn.Sequential(
            *(
                Block(width, ATTENTION_HEAD_COUNT, 2.0, init_values=0.3)
                for _ in range(TRANSFORMER_DEPTH)
            )
        )
        for layer in self.transformer.modules():
            if isinstance(layer, Attention):
                layer.fused_attn = False  # type: ignore[misc]  # far faster to train on a CPU
        self.decoder = nn.ModuleList(
            DecoderStage(input_width, skip_width, width, has_comparison=width != DECODER_WIDTHS[-1])
            for (input_width, width), skip_width in zip(
                pairwise(DECODER_WIDTHS), skip_widths[::-1], strict=True
            )
        )
        self.mask_head = nn.Conv2d(DECODER_WIDTHS[-1], 4, 3, padding=1)
        score_width = 2 * width + DECODER_WIDTHS[1] + 1
        self.score_head = nn.Sequential(
            nn.Linear(score_width, width), nn.ReLU(), nn.Linear(width, 2)
        )
        for name, values in (("mean", IMAGENET_MEAN), ("std", IMAGENET_DEVIATION)):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor, points: Tensor, boxes: Tensor) -> Segmentation:
        """Segment (N, 3, S, S) sRGB `images` in [0, 1]. See `rasterize_prompts` for the prompts."""
        with torch.autocast(images.device.type, enabled=False):
            prompts = [rasterize_prompts(points, boxes, images.shape[2] // 4)]
            prompts[0] = prompts[0].contiguous(memory_format=torch.channels_last)
            for _ in range(2):
                prompts.append(F.avg_pool2d(prompts[-1], 2))
        features = [self.stem[0]((images - self.mean) / self.std)]
        features.append(self.stem[1](features[0]))
        for stage, injection, maps in zip(self.encoder, self.injections, prompts[1:], strict=True):
            features.append(stage(features[-1] + injection(maps)))
        x = self.projection(features.pop()) + self.prompt_embedding(prompts[1])
        x = self.transformer(x.flatten(2).mT).mT.reshape(x.shape)
        pyramid = [x]
        for stage in self.decoder:
            pyramid.append(stage(pyramid[-1], features.pop(), prompts.pop()))
        logits = F.pixel_shuffle(self.mask_head(pyramid[-1]), 2).float()
        return Segmentation(logits, self._predict_scores(logits.detach().sigmoid(), pyramid))

    def _predict_scores(self, probabilities: Tensor, pyramid: list[Tensor]) -> Tensor:
        coarse = F.avg_pool2d(probabilities, 16 // OUTPUT_STRIDE)
        descriptors = [
            pyramid[0].mean((2, 3), keepdim=True),
            pool_features(pyramid[0], F.avg_pool2d(coarse, 2)),
            pool_features(pyramid[1], coarse),
            4 * pool_features(1 - probabilities, probabilities),  # the mask's uncertainty
        ]
        scores: Tensor = self.score_head(torch.cat(descriptors, 1).flatten(1))
        return scores.float()
