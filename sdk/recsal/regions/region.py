"""The public `Region` type."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from recsal.array_types import BoolMask
from recsal.image.geometry import Box, Shape
from recsal.image.roi import RoiArray

type Label = Literal["person", "object"]


@dataclass(frozen=True, eq=False)
class Region:
    """A group of nearby mask components, and the effect of its edit at full strength.

    Attributes:
        operator: The operator's name, or None if the region was left unchanged.
        before: Its fraction of the photo's saliency before the edit.
        after: The same after the edit.
        confidence: From 0 to 1, how likely the result is to pass as unedited. It is 0 for a
            region left unchanged, and None in a recipe of format version 1. For a proposal, it is
            the predicted IoU of `mask` with a whole object.
        label: "person" or "object" for a proposal, and None for an edit.
    """

    operator: str | None
    before: float
    after: float
    coverage: RoiArray = field(repr=False)
    confidence: float | None = None
    label: Label | None = None

    @property
    def box(self) -> Box:
        """The bounding box of `mask`."""
        return self.coverage.roi.box

    @cached_property
    def mask(self) -> BoolMask:
        """bool (H, W), including any margin."""
        return rasterize_masks([self.coverage], self.coverage.roi.shape)


def rasterize_masks(masks: Iterable[RoiArray], shape: Shape) -> BoolMask:
    """Return the union of uint8 `masks` over a whole photo of `shape`."""
    union = np.zeros(shape, bool)
    for mask in masks:
        union[mask.roi.box.slices] |= mask.values > 0
    return union
