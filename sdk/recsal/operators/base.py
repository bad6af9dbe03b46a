"""The interface between an operator and the optimizer, the renderer and recipes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Protocol, Self

from recsal.array_types import FloatArray, FloatImage, ImageBatch
from recsal.backends.device import HOST, CpuDevice, DeviceTransferable
from recsal.image.roi import ImageSampler, Roi, RoiArray
from recsal.optimization.adam import ParameterConstraint

type ParameterArrays = dict[str, FloatArray]


@dataclass(frozen=True)
class RegionContext:
    """One region and its surroundings. Masks are uint8, at the working image's resolution."""

    photo: ImageSampler  # at full resolution
    working_image: ImageSampler
    mask: RoiArray  # for an operator that can erase, with its margin
    excluded_source_mask: RoiArray  # every region's mask, and transparent pixels
    protected_mask: RoiArray  # the caller's `keep`
    saliency: RoiArray  # in [0, 1], predicted with every region filled in
    budget_fraction: float = 1.0  # this region's fraction of the computation
    increases_saliency: bool = False
    device: CpuDevice = HOST
    check_cancelled: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class ParameterSet:
    """Everything that an operator needs to render one region at any resolution."""

    values: ParameterArrays
    constraints: dict[str, ParameterConstraint] = field(default_factory=dict)  # of optimized values
    rois: dict[str, Roi] = field(default_factory=dict)  # the extent of each grid in `values`
    fields: dict[str, RoiArray] = field(default_factory=dict)  # constant arrays
    artifact_cost: float = 0.0  # expected visibility, in units of the selection cost
    matte: RoiArray | None = None  # multiplies the mask's alpha
    confidence: float | None = None  # of an opaque fill: in [0, 1], that it passes as unedited


class BoundOperator(DeviceTransferable, Protocol):
    """An operator bound to one ROI of one image. Images are (1, 3, h, w) sRGB."""

    def forward(self, values: ParameterArrays) -> ImageBatch:
        """Return the edited ROI."""

    def backward(self, values: ParameterArrays, gradient: ImageBatch) -> ParameterArrays:
        """Return the gradient at `values`. Must follow `forward` with the same `values`."""


class Operator(ABC):
    """The base of the editing operators. Subclasses are frozen dataclasses of their options."""

    name: ClassVar[str]
    can_erase: ClassVar[bool] = False  # it replaces a region's content, so it needs a margin
    supports_emphasis: ClassVar[bool] = True
    requires_mask: ClassVar[bool] = True  # it is not applied to automatically detected regions
    requires_arguments: ClassVar[bool] = False  # it cannot be selected by name
    requires_files: ClassVar[bool] = False  # rendering reads files outside the recipe
    max_step_count: ClassVar[int] = 24
    # The smallest optimization crop, over the working image's reference length. The default keeps
    # the region at the predictor's training scale.
    min_crop_fraction: ClassVar[float] = 0.58

    @property
    def changes_hue(self) -> bool:
        """Whether it recolors a region, which "auto" never does to a person."""
        return False

    @abstractmethod
    def create_initial_parameters(self, context: RegionContext) -> list[ParameterSet]:
        """Return candidates for the predictor to rank, or none if the region is unsuitable."""

    @abstractmethod
    def bind_roi(self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi) -> BoundOperator:
        """Precompute everything for `roi` that does not depend on the optimized values."""

    def fill_native_channels(
        self, parameters: ParameterSet, sampler: ImageSampler, roi: Roi
    ) -> FloatImage | None:
        """Return `roi` erased in channels that sRGB does not determine: inks, or an HDR gain map.

        With None they are interpolated from the surroundings.
        """
        return None

    def to_replay_operator(self) -> Self:
        """Return the operator that a recipe holds: this one, without what only planning needs."""
        return self

    def serialize_options(self) -> dict[str, Any]:
        """Return the options that a recipe stores, as JSON values."""
        instance: Any = self
        return {option.name: getattr(self, option.name) for option in fields(instance)}

    @classmethod
    def deserialize_options(cls, options: dict[str, Any]) -> Self:
        """Return the operator whose `serialize_options` gave `options`."""
        return cls(**options)
