"""The JSON bodies of the responses."""

from base64 import b64encode
from typing import Annotated, Any

from fastapi import Response
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from recsal.regions.region import Label

type BoxCorners = tuple[int, int, int, int]
Base64File = Annotated[
    bytes,
    PlainSerializer(lambda data: b64encode(data).decode(), return_type=str),
    Field(json_schema_extra={"contentEncoding": "base64"}),
]


class JsonBody(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    def create_response(self) -> Response:
        """Serialize now, so that a worker thread does it instead of the event loop."""
        return Response(self.model_dump_json(), media_type="application/json")


class Health(JsonBody):
    model: str
    backend: str
    operators: list[str]
    max_upload_bytes: int
    max_pixels: int
    max_requests: int


class PhotoSize(JsonBody):
    width: int
    """Of the upright photo."""
    height: int


class Prediction(PhotoSize):
    density: list[list[float]]
    """Rows of a grid that covers the photo and sums to 1."""


class Distraction(JsonBody):
    box: BoxCorners
    label: Label | None
    attention: float
    """The region's fraction of the photo's saliency."""
    confidence: float | None
    """From 0 to 1, how well `mask` is expected to match a whole object."""
    mask: Base64File
    """A PNG that covers `box`, and is white inside the region."""


class Distractions(PhotoSize):
    regions: list[Distraction]
    """The most distracting first."""


class Crop(PhotoSize):
    box: BoxCorners


class AttentionChange(JsonBody):
    before: float
    """The fraction of the saliency in a recipe's regions, with the earlier recipes applied."""
    after: float
    """The same with this recipe applied too, at its strength."""


class Preview(PhotoSize):
    image: Base64File
    """The result as an sRGB JPEG of at most 4,096 pixels a side."""
    overlay: Base64File
    """Its saliency as a JPEG heat map."""
    changes: list[AttentionChange]
    """One for each recipe."""


def describe_media_types(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """Return the OpenAPI `responses` entry for a successful response of any of `media_types`."""
    return {200: {"content": {media_type: {} for media_type in media_types}}}
