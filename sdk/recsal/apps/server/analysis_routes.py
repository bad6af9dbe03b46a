"""The endpoints that read a photo without editing it."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, File, Request, Response

import recsal
from recsal.apps.jobs import encode_image
from recsal.apps.server import forms
from recsal.apps.server.errors import translate_option_errors
from recsal.apps.server.responses import (
    Crop,
    Distraction,
    Distractions,
    Prediction,
    describe_media_types,
)
from recsal.apps.server.service import JobContext, get_service
from recsal.apps.server.uploads import InMemoryUploadRoute
from recsal.array_types import BoolMask
from recsal.image.color import quantize
from recsal.photo import read_photo

router = APIRouter(prefix="/v1", route_class=InMemoryUploadRoute)


@router.post(
    "/predict", response_model=Prediction, responses=describe_media_types("image/png", "image/jpeg")
)
async def predict_saliency(
    request: Request, form: Annotated[forms.PredictForm, File()]
) -> Response:
    """Predict where people will look. On a GPU, concurrent requests share batches."""

    def run_prediction(context: JobContext) -> Response:
        saliency = recsal.predict(
            form.photo.file, model=context.model, max_pixels=context.max_pixels
        )
        if form.output == "overlay":
            overlay = np.asarray(saliency.overlay())
            return Response(encode_image(overlay, "jpeg"), media_type="image/jpeg")
        if form.output == "map":
            levels = quantize(np.asarray(saliency), np.dtype(np.uint8))
            return Response(encode_image(levels, "png"), media_type="image/png")
        height, width = saliency.shape
        density = saliency.density.tolist()
        prediction = Prediction.model_construct(width=width, height=height, density=density)
        return prediction.create_response()

    service = get_service(request)
    # A map has the photo's size, so it needs the memory bound of the smaller pool.
    pool = service.edit_pool if form.output == "map" else service.prediction_pool
    return await pool.run_job(request, run_prediction)


@router.post("/select", response_class=Response, responses=describe_media_types("image/png"))
async def select_object(request: Request, form: Annotated[forms.SelectForm, File()]) -> Response:
    """Return the mask of the objects at the points and in the boxes, as a full-size PNG."""
    prompts = form.parse_prompts()

    def run_selection(context: JobContext) -> Response:
        mask = recsal.select(
            form.photo.file,
            prompts,
            exclude=forms.parse_points(form.exclude),
            model=context.model,
            max_pixels=context.max_pixels,
        )
        return Response(_encode_mask(mask), media_type="image/png")

    return await get_service(request).edit_pool.run_job(request, run_selection)


@router.post("/find", response_model=Distractions)
async def find_distractions(request: Request, form: Annotated[forms.FindForm, File()]) -> Response:
    """List the salient objects outside the photo's subject."""

    def run_detection(context: JobContext) -> Response:
        photo = read_photo(form.photo.file, context.max_pixels)
        keep = forms.unite_masks(form.keep, form.keep_box)
        regions = recsal.find_distractions(
            photo, keep=keep, model=context.model, max_pixels=context.max_pixels
        )
        distractions = [
            Distraction(
                box=region.box,
                label=region.label,
                attention=region.before,
                confidence=region.confidence,
                mask=_encode_mask(region.coverage.values > 0),
            )
            for region in regions[: form.top]
        ]
        height, width = photo.shape
        return Distractions(width=width, height=height, regions=distractions).create_response()

    return await get_service(request).edit_pool.run_job(request, run_detection)


@router.post("/crop", response_model=Crop)
async def suggest_crop(request: Request, form: Annotated[forms.CropForm, File()]) -> Response:
    """Return the box of an aspect ratio that keeps the most attention."""
    aspect_ratio = form.parse_aspect_ratio()

    def run_cropping(context: JobContext) -> Response:
        photo = read_photo(form.photo.file, context.max_pixels)
        with translate_option_errors():
            box = recsal.suggest_crop(photo, aspect_ratio=aspect_ratio, model=context.model)
        return Crop(width=photo.shape[1], height=photo.shape[0], box=box).create_response()

    return await get_service(request).edit_pool.run_job(request, run_cropping)


def _encode_mask(mask: BoolMask) -> bytes:
    return encode_image(mask * np.uint8(255), "png")
