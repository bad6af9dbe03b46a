"""PyTorch reference implementations of the native kernels. Autograd provides the gradients."""

import torch
import torch.nn.functional as F

LINEAR_SRGB_TO_XYZ = torch.tensor(
    [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.0721750],
        [0.0193339, 0.1191920, 0.9503041],
    ],
    dtype=torch.float64,
)
LINEAR_SRGB_TO_XYZ = LINEAR_SRGB_TO_XYZ / LINEAR_SRGB_TO_XYZ.sum(1, keepdim=True)


def sample_planes(planes, x, y, mode):
    height, width = planes.shape[2:]
    points = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1)
    return F.grid_sample(
        planes, points.expand(len(planes), -1, -1, -1), mode, "border", align_corners=False
    )


def create_pixel_coordinates(shape, like):
    return torch.meshgrid(
        torch.arange(shape[1]).to(like), torch.arange(shape[0]).to(like), indexing="xy"
    )


def upsample_grid(grid, transform, shape):
    x, y = create_pixel_coordinates(shape, grid)
    return sample_planes(
        grid, transform[0] + x * transform[2], transform[1] + y * transform[3], "bilinear"
    )


def warp(source, grid, transform, shape):
    x, y = create_pixel_coordinates(shape, grid)
    dx, dy = upsample_grid(grid, transform, shape).unbind(1)
    return sample_planes(source, x + dx, y + dy, "bicubic")


def recombine(image, bands, weights, transform):
    residual = image - bands.sum(1)
    return residual + (bands * upsample_grid(weights, transform, image.shape[2:])[:, :, None]).sum(
        1
    )


def to_lab(srgb):
    linear = torch.where(srgb > 0.04045, ((srgb.clamp(min=0) + 0.055) / 1.055) ** 2.4, srgb / 12.92)
    xyz = torch.einsum("ij,njhw->nihw", LINEAR_SRGB_TO_XYZ.to(srgb), linear)
    x, y, z = torch.where(
        xyz > (6 / 29) ** 3, xyz.abs() ** (1 / 3), xyz * 841 / 108 + 4 / 29
    ).unbind(1)
    return torch.stack([1.16 * y - 0.16, 5 * (x - y), 2 * (y - z)], 1)


def to_srgb(lightness, a, b):
    y = (lightness.clamp(0, 1) + 0.16) / 1.16
    f = torch.stack([y + a / 5, y, y - b / 2], 1)
    xyz = torch.where(f > 6 / 29, f**3, (f - 4 / 29) * 108 / 841)
    gray = xyz[:, 1:2]
    chroma = torch.einsum("ij,njhw->nihw", LINEAR_SRGB_TO_XYZ.inverse().to(f), xyz) - gray
    headroom = torch.where(chroma > 0, 1 - gray, gray)
    linear = gray + chroma * (headroom / chroma.abs().clamp(min=1e-12)).amin(1, keepdim=True).clamp(
        max=1
    )
    return torch.where(
        linear > 0.0031308, 1.055 * linear.clamp(min=0.003) ** (1 / 2.4) - 0.055, 12.92 * linear
    )


def recolor(lab, grid):
    lightness, a, b = lab.unbind(1)
    planes = grid.flatten(3).permute(0, 3, 1, 2)
    maps = F.grid_sample(planes, torch.stack([b, a], -1), "bilinear", "border", align_corners=True)
    mapped = maps[:, 0::3] * a[:, None] + maps[:, 1::3] * b[:, None] + maps[:, 2::3]
    return to_srgb(lightness, *mapped.unbind(1))
