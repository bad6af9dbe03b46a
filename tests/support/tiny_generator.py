"""The smallest StyleGAN-type module: its styles color a grid of discs."""

import torch
import torch.nn.functional as F
from torch import nn


class ModulatedConv(nn.Module):
    def __init__(self, input_channel_count, output_channel_count):
        super().__init__()
        self.affine = nn.Linear(8, input_channel_count)
        self.conv = nn.Conv2d(input_channel_count, output_channel_count, 3, padding=1)

    def forward(self, x, latent):
        return self.conv(x * (1 + self.affine(latent))[..., None, None])


class TinyGenerator(nn.Module):
    z_dim = 8

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.mapping = nn.Linear(8, 8)
        self.first, self.second = ModulatedConv(4, 12), ModulatedConv(12, 3)
        rows, columns = torch.meshgrid(torch.arange(64), torch.arange(64), indexing="ij")
        discs = [(rows - y) ** 2 + (columns - x) ** 2 < 36 for y in (18, 46) for x in (18, 46)]
        self.constant_input = 3 * torch.stack(discs).float()[None]

    def forward(self, latent):
        x = F.leaky_relu(self.first(self.constant_input, latent), 0.2)
        return self.second(F.interpolate(x, scale_factor=2, mode="bilinear"), latent).tanh()
