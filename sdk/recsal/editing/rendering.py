"""Renders region edits onto an image of any size."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from recsal import _kernels
from recsal.array_types import FloatImage, ImageBatch, Pixels
from recsal.backends.device import HOST, CpuDevice
from recsal.image.color import CMYK_CHANNEL_COUNT, ColorSpace, get_white_level
from recsal.image.geometry import Box
from recsal.image.morphology import KERNEL_3X3, interpolate_push_pull
from recsal.image.roi import ImageSampler, Roi, RoiArray, crop_to_bounds, to_hwc, to_nchw
from recsal.operators.base import Operator, ParameterSet
from recsal.photo import Photo
from recsal.photo.loading import to_resizable_dtype

INTERPOLATION_SIDE_PX, INTERPOLATION_CONTEXT_PX = 128, 4


@dataclass(frozen=True)
class RegionEdit:
    """One operator with its parameters, applied under one uint8 mask."""

    operator: Operator
    parameters: ParameterSet
    mask: RoiArray
    blend_weight: float = 1.0

    def resample_alpha(self, roi: Roi) -> FloatImage:
        alpha, matte = self.mask.resample_alpha(roi) * self.blend_weight, self.parameters.matte
        return alpha if matte is None else alpha * matte.resample(roi)


def create_photo_sampler(photo: Photo, threads: int) -> ImageSampler:
    return ImageSampler(to_resizable_dtype(photo.pixels), photo.space, threads)


def render_edits(
    edits: Sequence[RegionEdit],
    sampler: ImageSampler,
    strength: float = 1,
    device: CpuDevice = HOST,
) -> Pixels:
    """Return a copy of the sampler's pixels that differs only where a mask is not 0."""
    result = sampler.image.values.copy()
    device = device if sampler.space.is_srgb else HOST  # color management runs on the host
    for edit in edits if strength else ():
        tiles = _split_into_tiles(edit.mask.roi.rescale_to(sampler.shape), device.tile_size_px)
        render_tile = partial(_render_tile, result, edit, sampler, strength, device)
        if len(tiles) == 1:
            render_tile(tiles[0])
        else:
            with ThreadPoolExecutor(sampler.threads) as pool:
                list(pool.map(render_tile, tiles))
    return result


def render_gain_map(edits: Sequence[RegionEdit], strength: float, gain_map: Pixels) -> Pixels:
    """Return an HDR gain map without the erased objects. Other edits leave it valid as it is."""
    result = np.atleast_3d(gain_map).copy()
    sampler = ImageSampler(np.ascontiguousarray(gain_map), ColorSpace(result.shape[2]))
    for edit in edits:
        if not edit.operator.can_erase:
            continue
        roi = edit.mask.roi.rescale_to(sampler.shape).expand(1)
        # A gain map is coarser than its photo, so an object extends a pixel further in it.
        alpha = cv2.dilate(edit.resample_alpha(roi), KERNEL_3X3)
        fill = _fill_native_channels(edit, sampler, roi)
        _blend_in_place(
            result[roi.box.slices], to_nchw(fill), np.asarray(alpha * strength, np.float32), HOST
        )
    return result.reshape(gain_map.shape)


def _render_tile(
    result: Pixels,
    edit: RegionEdit,
    sampler: ImageSampler,
    strength: float,
    device: CpuDevice,
    tile: Roi,
) -> None:
    if not all(tile.box.shape):
        return
    roi = crop_to_bounds(edit.mask.resample(tile, cv2.BORDER_CONSTANT), tile).roi
    if not all(roi.box.shape):
        return
    operator = edit.operator.bind_roi(edit.parameters, sampler, roi)
    alpha = edit.resample_alpha(roi) * np.float32(strength)
    with device.make_current():
        edited = device.copy_to_device(operator).forward(
            device.copy_to_device(edit.parameters.values)
        )
        if not sampler.space.is_srgb:
            native = sampler.space.from_srgb(to_hwc(edited))
            if sampler.space.channels == CMYK_CHANNEL_COUNT:
                native += _compute_separation_offset(edit, sampler, roi)
            edited = to_nchw(native)
        _blend_in_place(result[roi.box.slices], edited, alpha, device)


def _compute_separation_offset(edit: RegionEdit, sampler: ImageSampler, roi: Roi) -> FloatImage:
    """Return the photo's inks minus those that the profile chooses for the same colors."""
    space = sampler.space
    if edit.operator.can_erase:
        inks = _fill_native_channels(edit, sampler, roi)
    else:
        inks = _normalize_channels(sampler.resample(roi), space)
    return inks - space.from_srgb(space.to_srgb(inks))


def _fill_native_channels(edit: RegionEdit, sampler: ImageSampler, roi: Roi) -> FloatImage:
    fill = edit.operator.fill_native_channels(edit.parameters, sampler, roi)
    if fill is not None:
        return fill
    # Interpolated over the whole region, so that adjacent tiles agree.
    region_roi = edit.mask.roi.rescale_to(sampler.shape)
    region_roi = region_roi.scale(min(INTERPOLATION_SIDE_PX / max(region_roi.box.shape), 1))
    region_roi = region_roi.expand(INTERPOLATION_CONTEXT_PX)
    known_mask = cv2.dilate(edit.mask.resample(region_roi, cv2.BORDER_CONSTANT), KERNEL_3X3) == 0
    values = _normalize_channels(sampler.resample(region_roi), sampler.space)
    return RoiArray(interpolate_push_pull(values, known_mask), region_roi).resample(roi)


def _normalize_channels(pixels: Pixels, space: ColorSpace) -> FloatImage:
    scale = np.float32(1 / get_white_level(pixels.dtype))
    return np.multiply(pixels[..., : space.channels], scale, dtype=np.float32)


def _blend_in_place(
    pixels: Pixels, edited: ImageBatch, alpha: FloatImage, device: CpuDevice
) -> None:
    """Blend `edited`, which is on `device`, over `pixels`, which is on the host."""
    original, alpha = device.copy_to_device((np.ascontiguousarray(pixels), alpha))
    pixels[:] = device.copy_to_host(_kernels.blend(original, edited, alpha))


def _split_into_tiles(roi: Roi, size_px: int) -> list[Roi]:
    x0, y0, x1, y1 = roi.box
    if (x1 - x0) * (y1 - y0) <= size_px**2:
        return [roi]
    corners = ((x, y) for y in range(y0, y1, size_px) for x in range(x0, x1, size_px))
    return [roi.clip_to(Box(x, y, x + size_px, y + size_px)) for x, y in corners]
