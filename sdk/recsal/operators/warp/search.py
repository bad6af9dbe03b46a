"""The coarse-to-fine search for a nearest-neighbor field.

Each level alternates PatchMatch passes with patch voting. The loop only calls kernels and indexes
arrays, so the same code runs on NumPy and on CuPy.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsal import _kernels
from recsal.array_types import FeatureImage
from recsal.backends.device import CpuDevice
from recsal.operators.warp.pyramid import COST_SCALE, PADDING_PX, PATCH_SIZE_PX, PyramidLevel

type MatchField = NDArray[np.int32]
"""(rows, columns, 3): each cell's dx, dy and patch distance."""

INITIAL_PASS_COUNT = 6
COARSEST_ITERATION_COUNT, ITERATION_COUNT = 4, 3
PASSES_PER_ITERATION = 2
JUMP_DISTANCES_CELLS = (2, 4, 8)
FINEST_SEARCH_RADIUS_PX = 8
# In gray levels for each hole diameter. Perspective makes content vary more with y than with x.
DISTANCE_COSTS = (1, 4)
DISTANCE_COST_UNIT_PX = 256  # the kernel's distance costs are per this offset
MIN_HOLE_DIAMETER_PX = 16
INCOHERENCE_COST = COST_SCALE // 4
VOTE_WINDOW = np.array([8, 12, 15, 15, 15, 15, 12, 8], np.uint8)


class SearchOptions(NamedTuple):
    min_guide_alpha: int  # from 0 to 255: how closely the fill follows the guide away from lines
    seed: int


class PatchSearch:
    """One search over `levels`, which are on `device` and ordered from fine to coarse."""

    def __init__(
        self, levels: list[PyramidLevel], options: SearchOptions, device: CpuDevice, threads: int
    ) -> None:
        self.levels = [level.clamp_guide_alpha(options.min_guide_alpha) for level in levels]
        self.device, self.threads = device, threads
        self.seeds = count(options.seed << 16)
        self.window = device.copy_to_device(VOTE_WINDOW)

    def compute_field(self, check_cancelled: Callable[[], None]) -> MatchField:
        """Return the finest level's field, on the host."""
        level = self.levels[-1]
        field = self.device.copy_to_device(np.zeros((*level.cell_weights.shape, 3), np.int32))
        field = self._search_patches(level, level.features, field, INITIAL_PASS_COUNT)
        for index in reversed(range(len(self.levels))):
            check_cancelled()
            is_coarsest = index == len(self.levels) - 1
            if not is_coarsest:
                level = self.levels[index]
                field = self._upsample_field(field, self.levels[index + 1], level)
                # Upsampled offsets can be invalid, and thin parts of the hole have none yet.
                field = self._search_patches(level, self._vote_patches(level, field), field, 1)
            iteration_count = (
                COARSEST_ITERATION_COUNT if is_coarsest else ITERATION_COUNT if index else 1
            )
            radius_px = None if index or is_coarsest else FINEST_SEARCH_RADIUS_PX
            for _ in range(iteration_count):
                features = self._vote_patches(level, field)
                field = self._search_patches(
                    level, features, field, PASSES_PER_ITERATION, radius_px
                )
        return self.device.copy_to_host(field)

    def _search_patches(
        self,
        level: PyramidLevel,
        features: FeatureImage,
        field: MatchField,
        pass_count: int,
        radius_px: int | None = None,
    ) -> MatchField:
        diameter_px = (
            2 * level.hole_radius_px
            + MIN_HOLE_DIAMETER_PX * level.hole_radius_px / self.levels[0].hole_radius_px
        )
        cost_x, cost_y = (
            round(DISTANCE_COST_UNIT_PX * COST_SCALE * cost / diameter_px)
            for cost in DISTANCE_COSTS
        )
        for _ in range(pass_count):
            seed = next(self.seeds)
            field = _kernels.search_patches(
                features,
                level.cell_weights,
                level.origin,
                field,
                level.pixel_weights,
                level.source_costs,
                level.default_source,
                JUMP_DISTANCES_CELLS[seed % len(JUMP_DISTANCES_CELLS)],
                radius_px or min(max(features.shape) // 2, np.iinfo(np.uint16).max),
                (cost_x, cost_y),
                INCOHERENCE_COST,
                seed,
                self.threads,
            )
        return field

    def _vote_patches(self, level: PyramidLevel, field: MatchField) -> FeatureImage:
        return _kernels.vote_patches(
            level.features,
            level.cell_weights,
            level.origin,
            field,
            level.hole_mask,
            self.window,
            level.guide_alpha,
            self.threads,
        )

    def _upsample_field(
        self, field: MatchField, coarse: PyramidLevel, fine: PyramidLevel
    ) -> MatchField:
        """Give each cell of `fine` the doubled offset of the nearest cell of `coarse`."""
        center = (PATCH_SIZE_PX - 1) / 2 - PADDING_PX
        for axis in (0, 1):
            positions = fine.origin[1 - axis] + fine.origin[2] * np.arange(
                fine.cell_weights.shape[axis]
            )
            coarse_start, coarse_stride = coarse.origin[1 - axis], coarse.origin[2]
            indices = ((positions + center) / 2 - center - coarse_start) / coarse_stride
            nearest = np.rint(indices).astype(int).clip(0, field.shape[axis] - 1)
            field = field.take(self.device.copy_to_device(nearest), axis)
        return field * 2
