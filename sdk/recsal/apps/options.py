"""Immutable options shared by the applications."""

from dataclasses import dataclass
from pathlib import Path

from recsal.editing.validation import parse_margin, parse_target, validate_strength
from recsal.image.geometry import Box
from recsal.networks.saliency_model import Model, load_model
from recsal.photo import MAX_PIXELS
from recsal.regions.margin import Margin

BUILT_IN_MODEL_NAMES = ("fast", "accurate")
DEFAULT_PORT = 8000
MAX_PORT = 65535

type MaskArgument = Path | Box


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `load_model`. A `backend` of None is "cpu", or "auto" on a Ray GPU node."""

    name: str = "fast"
    backend: str | None = None
    device: int | str = 0
    precision: str = "auto"
    threads: int | None = None
    segmenter: str = "fast"

    @property
    def directory(self) -> Path | None:
        """The model directory, or None if `name` is a built-in model."""
        return None if self.name in BUILT_IN_MODEL_NAMES else Path(self.name)

    @property
    def segmenter_directory(self) -> Path | None:
        """The segmenter directory, or None if `segmenter` is a built-in one."""
        return None if self.segmenter in BUILT_IN_MODEL_NAMES else Path(self.segmenter)


@dataclass(frozen=True)
class PredictOptions:
    """The options of `recsal predict`. `overlay` draws a heat map over the photo."""

    overlay: bool = False
    max_pixels: int = MAX_PIXELS


@dataclass(frozen=True)
class CropOptions:
    """The arguments of `suggest_crop`."""

    aspect_ratio: float
    max_pixels: int = MAX_PIXELS


@dataclass(frozen=True)
class EditOptions:
    """The arguments of `reduce_distraction` or, if `increases_saliency`, of `draw_attention`.

    A `target` or `margin` of None selects the default of that function.
    """

    increases_saliency: bool = False
    keep: MaskArgument | None = None
    operator: str = "auto"
    target: float | None = None
    strength: float = 1.0
    margin: Margin | None = None
    max_pixels: int = MAX_PIXELS

    def __post_init__(self) -> None:
        # Fail once here, instead of once for each photo of a batch.
        validate_strength(self.strength)
        if self.margin is not None:
            parse_margin(self.margin)
        if self.target is not None:
            parse_target(self.target, self.increases_saliency, shape=(1, 1))


@dataclass(frozen=True)
class OutputOptions:
    """The arguments of `Edit.save`."""

    quality: int | None = None
    metadata: bool = True
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise ValueError(f"quality must be in [1, 100], got {self.quality}")


@dataclass(frozen=True)
class ServerOptions:
    """The address and the limits of `recsal serve`.

    Attributes:
        host: The address to listen on.
        port: The port to listen on. With None, the first free one from 8000.
        allowed_hosts: Glob patterns for the Host header, besides `host`, localhost and addresses.
        max_upload_bytes: The largest request body.
        max_pixels: The largest photo or mask.
        max_requests: How many requests may be uploading, queued or running at once.
        upload_timeout_s: The longest pause within a request body.
    """

    host: str = "127.0.0.1"
    port: int | None = None
    allowed_hosts: tuple[str, ...] = ()
    max_upload_bytes: int = 64_000_000
    max_pixels: int = 100_000_000
    max_requests: int = 64
    upload_timeout_s: float = 30.0

    def __post_init__(self) -> None:
        if self.port is not None and not 0 <= self.port <= MAX_PORT:
            raise ValueError(f"port must be in [0, {MAX_PORT}], got {self.port}")


# The studio has one user, so it accepts every photo that the command line does.
STUDIO_OPTIONS = ServerOptions(
    max_upload_bytes=2_000_000_000, max_pixels=MAX_PIXELS, max_requests=16
)

type TaskOptions = PredictOptions | CropOptions | EditOptions


def load_model_from_options(options: ModelOptions) -> Model:
    return load_model(
        options.name,
        segmenter=options.segmenter,
        backend=options.backend or "cpu",
        device=options.device,
        precision=options.precision,
        threads=options.threads,
    )
