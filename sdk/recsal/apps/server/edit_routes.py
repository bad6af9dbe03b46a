"""The endpoints that edit a photo, or replay its recipes."""

import json
from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from fastapi import APIRouter, File, Request, Response

import recsal
from recsal.apps.jobs import SerializedRegion, encode_image, run_edit, serialize_region
from recsal.apps.server import forms
from recsal.apps.server.edit_events import EVENTS_MEDIA_TYPE, Event, stream_events
from recsal.apps.server.errors import translate_option_errors
from recsal.apps.server.recipes import (
    apply_next_recipe,
    apply_recipes,
    compute_saliency_fraction,
    read_recipes,
)
from recsal.apps.server.responses import AttentionChange, Preview, describe_media_types
from recsal.apps.server.service import JobContext, get_service
from recsal.apps.server.uploads import InMemoryUploadRoute
from recsal.image.geometry import limit_shape
from recsal.photo import Photo, read_photo
from recsal.photo.encoding import FORMATS, encode_photo

PREVIEW_SIDE_PX = 4096
PREVIEW_QUALITY = 95
RECIPE_MEDIA_TYPE = "application/zip"
IMAGE_MEDIA_TYPES = [f"image/{name}" for name in dict.fromkeys(FORMATS.values())]
EDIT_RESPONSES = describe_media_types(*IMAGE_MEDIA_TYPES, RECIPE_MEDIA_TYPE, EVENTS_MEDIA_TYPE)

router = APIRouter(prefix="/v1", route_class=InMemoryUploadRoute)


@router.post("/reduce", response_class=Response, responses=EDIT_RESPONSES)
async def reduce_distraction(
    request: Request, form: Annotated[forms.ReduceForm, File()]
) -> Response:
    """Erase a region or, without `mask` and `box`, attenuate the detected distractions.

    The header `Recsal-Regions` has each region's box, operator, confidence and attention as JSON.
    """
    return await _handle_edit_request(request, form)


@router.post("/emphasize", response_class=Response, responses=EDIT_RESPONSES)
async def draw_attention(
    request: Request, form: Annotated[forms.EmphasizeForm, File()]
) -> Response:
    """Edit a region so that it draws attention. The response is like that of `/v1/reduce`."""
    return await _handle_edit_request(request, form)


@router.post("/apply", response_class=Response, responses=describe_media_types(*IMAGE_MEDIA_TYPES))
async def apply_recipe(request: Request, form: Annotated[forms.ApplyForm, File()]) -> Response:
    """Replay recipes on their photo, at any size. This runs no network.

    The header `Recsal-Losses` lists, as JSON, what the file lacks of its source.
    """

    def run_replay(context: JobContext) -> Response:
        original = read_photo(form.photo.file, context.max_pixels)
        recipes = read_recipes(form.recipe, form.strength, context)
        return _create_image_response(apply_recipes(original, recipes, context), form)

    return await get_service(request).edit_pool.run_job(request, run_replay)


@router.post("/preview", response_model=Preview)
async def render_preview(request: Request, form: Annotated[forms.PreviewForm, File()]) -> Response:
    """Return what `/v1/apply` would, for display, with its saliency and each recipe's effect."""

    def run_preview(context: JobContext) -> Response:
        original = read_photo(form.photo.file, context.max_pixels).copy_if_borrowed()
        recipes = read_recipes(form.recipe, form.strength, context)
        edited, saliency, changes = original, recsal.predict(original, model=context.model), []
        for weighted_recipe in recipes:
            regions = [entry.region for entry in weighted_recipe.recipe.entries]
            before = compute_saliency_fraction(saliency, regions)
            edited = apply_next_recipe(original, edited, weighted_recipe, context)
            saliency = recsal.predict(edited, model=context.model)
            after = compute_saliency_fraction(saliency, regions)
            changes.append(AttentionChange(before=before, after=after))
        image = Photo(edited.create_preview(limit_shape(edited.shape, PREVIEW_SIDE_PX)))
        return Preview(
            width=edited.shape[1],
            height=edited.shape[0],
            image=encode_photo(image, "jpeg", PREVIEW_QUALITY, metadata=False).data,
            overlay=encode_image(np.asarray(saliency.overlay()), "jpeg"),
            changes=changes,
        ).create_response()

    return await get_service(request).edit_pool.run_job(request, run_preview)


async def _handle_edit_request(request: Request, form: forms.EmphasizeForm) -> Response:
    def create_result_event(context: JobContext, progress: Callable[[float], None]) -> Event:
        edit = _create_edit(form, context, progress)
        recipe = b64encode(edit.recipe.to_bytes()).decode()
        return {"regions": _serialize_regions(edit, context), "recipe": recipe}

    def create_file_response(context: JobContext) -> Response:
        edit = _create_edit(form, context, None)
        if form.output == "recipe":
            response = Response(edit.recipe.to_bytes(), media_type=RECIPE_MEDIA_TYPE)
        else:
            response = _create_image_response(edit.to_photo(), form)
        response.headers["Recsal-Regions"] = json.dumps(_serialize_regions(edit, context))
        return response

    if form.output == "events":
        return await stream_events(request, create_result_event)
    return await get_service(request).edit_pool.run_job(request, create_file_response)


def _create_edit(
    form: forms.EmphasizeForm, context: JobContext, progress: Callable[[float], None] | None
) -> recsal.Edit:
    """Return the new edit alone. Its recipe recognizes the original, like the previous ones."""
    options = form.create_edit_options(context.max_pixels)
    original = read_photo(form.photo.file, context.max_pixels)
    previous = read_recipes(form.previous_recipe, form.previous_strength, context)
    photo = apply_recipes(original, previous, context)
    mask, keep = forms.unite_masks(form.mask, form.box), forms.unite_masks(form.keep, form.keep_box)
    with translate_option_errors():
        edit = run_edit(photo, mask, keep, options, context.model, context.cancel, progress)
    if not previous:
        return edit
    return replace(edit, recipe=replace(edit.recipe, fingerprint=previous[0].recipe.fingerprint))


def _serialize_regions(edit: recsal.Edit, context: JobContext) -> list[SerializedRegion]:
    """Describe the regions. `after` is that of the edit's strength."""
    regions = list(edit.regions)
    if edit.strength < 1:
        before, after = (recsal.predict(x, model=context.model) for x in (edit.source, edit))
        regions = [
            replace(
                x,
                before=compute_saliency_fraction(before, [x]),
                after=compute_saliency_fraction(after, [x]),
            )
            for x in regions
        ]
    return [serialize_region(region) for region in regions]


def _create_image_response(photo: Photo, form: forms.OutputForm) -> Response:
    assert photo.file is not None
    output_format = FORMATS.get(form.format or photo.file.format, "png")
    options = form.create_output_options()
    data, losses = encode_photo(photo, output_format, options.quality, options.metadata)
    # JSON escapes control and non-ASCII characters, so any text is a valid header value.
    headers = {"Recsal-Losses": json.dumps(losses)}
    return Response(data, media_type=f"image/{output_format}", headers=headers)
