"""Pretrained encoders. Each maps normalized images to five feature maps, shallowest first."""

from typing import Any

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

TIMM_CHECKPOINTS = {
    "mobilenetv4": "mobilenetv4_conv_small.e2400_r224_in1k",
    "mobilenetv3": "mobilenetv3_large_100.ra_in1k",
    "efficientnet": "efficientnet_b0.ra_in1k",
    "resnet18": "resnet18.a1_in1k",
    "densenet121": "densenet121.ra_in1k",
    "dinov2": "vit_small_patch14_dinov2.lvd142m",
}


class Encoder(nn.Module):
    body: Any  # a timm model
    channels: list[int]
    strides: list[int]


class ConvEncoder(Encoder):
    """Returns a convolutional network's features before each downsampling, and its last."""

    def __init__(self, checkpoint: str, pretrained: bool) -> None:
        super().__init__()
        self.body = timm.create_model(checkpoint, pretrained=pretrained, features_only=True)
        self.channels = self.body.feature_info.channels()
        self.strides = self.body.feature_info.reduction()

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body(images))


class DinoEncoder(Encoder):
    """Returns the outputs of five DINOv2 blocks, all at patch resolution."""

    OUTPUT_BLOCK_INDICES = (3, 5, 7, 9, 11)
    PATCH_SIZE = 14

    def __init__(self, checkpoint: str, pretrained: bool) -> None:
        super().__init__()
        self.body = timm.create_model(checkpoint, pretrained=pretrained)
        self.channels = [self.body.embed_dim] * len(self.OUTPUT_BLOCK_INDICES)
        self.strides = [self.PATCH_SIZE] * len(self.OUTPUT_BLOCK_INDICES)

    def forward(self, images: Tensor) -> list[Tensor]:
        vit = self.body
        patches = vit.patch_embed.proj(images)  # (N, C, h, w)
        # timm resamples these with antialiasing, which TensorRT cannot parse.
        positions = vit.pos_embed[:, 1:].mT.unflatten(2, vit.patch_embed.grid_size)
        patches = patches + F.interpolate(positions, patches.shape[2:], mode="bicubic")
        class_token = (vit.cls_token + vit.pos_embed[:, :1]).expand(patches.shape[0], -1, -1)
        tokens = torch.cat([class_token, patches.flatten(2).mT], 1)  # (N, 1 + hw, C)
        features = []
        for index, block in enumerate(vit.blocks):
            block.attn.fused_attn = images.is_cuda  # on a CPU, unfused bfloat16 is up to 2x as fast
            tokens = block(tokens)
            if index in self.OUTPUT_BLOCK_INDICES:
                features.append(vit.norm(tokens)[:, 1:].mT.reshape(patches.shape))
        return features


def create_encoder(name: str, pretrained: bool) -> Encoder:
    encoder_class = DinoEncoder if name == "dinov2" else ConvEncoder
    return encoder_class(TIMM_CHECKPOINTS[name], pretrained)
