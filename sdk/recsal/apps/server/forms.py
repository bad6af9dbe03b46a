"""The multipart form of each endpoint. Photos, masks and recipes are uploads, never names."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field

from recsal.apps.options import EditOptions, OutputOptions
from recsal.apps.server.errors import InvalidFieldError, translate_option_errors
from recsal.image.geometry import Box, Point
from recsal.operators.registry import OPERATOR_NAMES
from recsal.photo import MaskSource
from recsal.photo.encoding import FORMATS

MAX_LIST_LENGTH = 64  # each mask costs one pass over the photo
MAX_RECIPE_COUNT = 200
COORDINATE_PATTERN = "-?[0-9]{1,9}"
NUMBER_PATTERN = r"[0-9]{1,9}(\.[0-9]{1,20})?"

BoxText = Annotated[str, Field(pattern=f"^{COORDINATE_PATTERN}(, ?{COORDINATE_PATTERN}){{3}}$")]
PointText = Annotated[str, Field(pattern=f"^{NUMBER_PATTERN}, ?{NUMBER_PATTERN}$")]
Strength = Annotated[float, Field(ge=0, le=1)]
Boxes = Annotated[list[BoxText], Field(max_length=MAX_LIST_LENGTH)]
Points = Annotated[list[PointText], Field(max_length=MAX_LIST_LENGTH)]
Masks = Annotated[list[UploadFile], Field(max_length=MAX_LIST_LENGTH)]
Recipes = Annotated[list[UploadFile], Field(max_length=MAX_RECIPE_COUNT)]
OperatorName = Literal["auto", *OPERATOR_NAMES]  # type: ignore[valid-type]
FormatName = Literal[*FORMATS]  # type: ignore[valid-type]


def parse_boxes(texts: list[str]) -> list[Box]:
    return [Box(*map(int, text.split(","))) for text in texts]


def parse_points(texts: list[str]) -> list[Point]:
    return [Point(*map(float, text.split(","))) for text in texts]


def unite_masks(files: list[UploadFile], boxes: list[str]) -> MaskSource | None:
    masks: list[MaskSource] = [*(upload.file for upload in files), *parse_boxes(boxes)]
    return masks[0] if len(masks) == 1 else masks or None


class PhotoForm(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    photo: UploadFile
    """A JPEG, PNG, TIFF, WebP, GIF, AVIF or HEIC file."""


class PredictForm(PhotoForm):
    output: Literal["density", "map", "overlay"] = "density"
    """JSON at the model's resolution, a grayscale PNG of the photo's size, or a JPEG heat map."""


class SelectForm(PhotoForm):
    point: Points = []
    """`X,Y` on the object."""
    box: Boxes = []
    """`X0,Y0,X1,Y1` around the object."""
    exclude: Points = []
    """`X,Y` that is not part of the selection."""

    def parse_prompts(self) -> list[Point | Box]:
        if not self.point and not self.box:
            raise InvalidFieldError("expected at least one point or box, got none")
        return [*parse_points(self.point), *parse_boxes(self.box)]


class KeepForm(PhotoForm):
    keep: Masks = []
    """An image that is white where the photo must not change."""
    keep_box: Boxes = []
    """The same as `X0,Y0,X1,Y1`."""


class FindForm(KeepForm):
    top: Annotated[int, Field(ge=1)] | None = None
    """List only this many regions."""


class CropForm(PhotoForm):
    aspect_ratio: str = Field(pattern=f"^{NUMBER_PATTERN}(:{NUMBER_PATTERN})?$")
    """Width over height, as `4:5` or `0.8`."""

    def parse_aspect_ratio(self) -> float:
        width, height, *_ = *map(float, self.aspect_ratio.split(":")), 1
        if not width or not height:
            raise InvalidFieldError(f"aspect_ratio must be positive, got {self.aspect_ratio!r}")
        return width / height


class OutputForm(PhotoForm):
    format: FormatName | None = None
    """By default the photo's own format, or PNG for a GIF."""
    quality: Annotated[int, Field(ge=1, le=100)] | None = None
    """By default a JPEG keeps its quality."""
    metadata: bool = True
    """False drops EXIF, XMP and IPTC, including the location."""

    def create_output_options(self) -> OutputOptions:
        return OutputOptions(self.quality, self.metadata)


class EmphasizeForm(OutputForm, KeepForm):
    mask: Masks = []
    """An image with the photo's aspect ratio that is white inside the region."""
    box: Boxes = []
    """The region as `X0,Y0,X1,Y1`. Masks and boxes are united."""
    operator: OperatorName = "auto"
    target: Annotated[float, Field(ge=0, le=1000)] | None = None
    """The saliency to aim at, as a multiple of the original."""
    strength: Strength = 1.0
    """From 0, which returns the input, to 1."""
    previous_recipe: Recipes = []
    """Earlier edits of the photo, which are applied first."""
    previous_strength: list[Strength] = []
    """One for each `previous_recipe`, or none for full strength."""
    output: Literal["image", "recipe", "events"] = "image"
    """The edited photo, the recipe, or JSON lines with the progress and then the recipe."""

    def create_edit_options(self, max_pixels: int) -> EditOptions:
        return self._create_options(max_pixels, increases_saliency=True, margin=None)

    def _create_options(
        self, max_pixels: int, increases_saliency: bool, margin: int | None
    ) -> EditOptions:
        with translate_option_errors():
            return EditOptions(
                increases_saliency=increases_saliency,
                operator=self.operator,
                target=self.target,
                strength=self.strength,
                margin=margin,
                max_pixels=max_pixels,
            )


class ReduceForm(EmphasizeForm):
    margin: str = Field("auto", pattern="^(auto|[0-9]{1,4})$")
    """`auto`, or the pixels by which erasing may exceed the mask."""

    def create_edit_options(self, max_pixels: int) -> EditOptions:
        margin = None if self.margin == "auto" else int(self.margin)
        return self._create_options(max_pixels, increases_saliency=False, margin=margin)


class PreviewForm(PhotoForm):
    recipe: Recipes = []
    """Recipes of this photo. Each one edits the result of the one before it."""
    strength: list[Strength] = []
    """One for each `recipe`, or none for full strength."""


class ApplyForm(PreviewForm, OutputForm):
    recipe: Recipes = Field(min_length=1)
    """Recipes of this photo. Each one edits the result of the one before it."""
