"""A perceptual distance from ImageNet ResNet18 features, which no bundled model uses."""

import numpy as np
import timm
import torch
import torch.nn.functional as F

from recsal.array_types import BoolMask, RgbImage
from recsal.image.geometry import compute_bounding_box, expand_box, get_image_box, intersect_boxes

CONTEXT_PX = 32


class FeatureDistance:
    """The cosine distance inside a mask, averaged over the encoder's first three stages."""

    def __init__(self) -> None:
        self.encoder = timm.create_model(
            "resnet18.a1_in1k", pretrained=True, features_only=True, out_indices=(0, 1, 2)
        ).eval()

    @torch.inference_mode()
    def __call__(self, image: RgbImage, reference: RgbImage, mask: BoolMask) -> float:
        box = expand_box(compute_bounding_box(mask.view(np.uint8)), CONTEXT_PX)
        slices = intersect_boxes(box, get_image_box(mask.shape)).slices
        config = self.encoder.pretrained_cfg
        pair = (np.stack([image[slices], reference[slices]]) / 255 - config["mean"]) / config["std"]
        coverage = torch.tensor(mask[slices]).float()[None]
        distances = []
        for features in self.encoder(torch.tensor(pair).float().permute(0, 3, 1, 2)):
            weights = F.adaptive_avg_pool2d(coverage, features.shape[2:])[0]
            distance = 1 - F.cosine_similarity(*features, dim=0)
            distances.append(float((distance * weights).sum() / weights.sum()))
        return float(np.mean(distances))
