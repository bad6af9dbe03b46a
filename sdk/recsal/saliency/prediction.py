"""Saliency prediction for one photo or a stream of photos."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from recsal.array_types import DeviceArray
from recsal.backends.session import translate_backend_errors
from recsal.errors import RecsalError
from recsal.networks.graph_specs import MAX_PREDICTION_BATCH_SIZE
from recsal.networks.saliency_model import Model, resolve_model
from recsal.photo import MAX_PIXELS, Photo, PhotoSource
from recsal.photo.decoding import check_max_pixels
from recsal.photo.tensors import is_tensor, stack_images, synchronize_tensor
from recsal.saliency.request import PredictionRequest
from recsal.saliency.result import Saliency
from recsal.utils.parallel_map import (
    ErrorPolicy,
    apply_error_policy,
    capture_error,
    iterate_batches,
    map_with_prefetch,
    validate_batch_arguments,
)

MAX_BATCH_BYTES = 32 << 20  # of the photos in one worker's batch

type RequestOrError = PredictionRequest | RecsalError


def predict(
    photo: PhotoSource, *, model: Model | None = None, max_pixels: int = MAX_PIXELS
) -> Saliency:
    """Predict where people will look in a photo. On a GPU, concurrent calls share batches.

    Args:
        photo: A path, bytes, a binary file, a PIL image, an array or a tensor.
        model: A result of `load_model`. The default is "fast" on the CPU.
        max_pixels: The largest accepted height times width.

    Returns:
        The predicted saliency.

    Raises:
        PhotoError: `photo` cannot be read.
        TooLargeError: `photo` has more than `max_pixels` pixels.
        ModelError: `model` is not a model, or its files are damaged.
        BackendError: The model's backend cannot run.
        TypeError: `max_pixels` is not a number.
        ValueError: `max_pixels` is below 1.
    """
    check_max_pixels(max_pixels)
    model = resolve_model(model)
    request = PredictionRequest(photo, model, max_pixels)
    (pixels,) = _create_inputs(model, [request])
    if isinstance(pixels, RecsalError):
        raise pixels
    return request.create_result(model.predict_maps(stack_images([pixels]))[0])


def predict_many(
    photos: Iterable[PhotoSource],
    *,
    errors: ErrorPolicy = "raise",
    model: Model | None = None,
    max_pixels: int = MAX_PIXELS,
) -> Iterator[Saliency | RecsalError]:
    """Run `predict` lazily over photos, on the model's threads and in batches on a GPU.

    Args:
        photos: An iterable of photos, which is read on the caller's thread. If it raises, the
            results of all earlier photos are yielded first.
        errors: "raise" stops at a photo's `RecsalError`; "return" yields it as the result.
        model: A result of `load_model`. The default is "fast" on the CPU.
        max_pixels: The largest accepted height times width.

    Returns:
        An iterator of one result per photo, in order.

    Raises:
        RecsalError: As for `predict`, during iteration.
        TypeError: `photos` is a single photo or not iterable, or `max_pixels` is not a number.
        ValueError: `errors` is invalid, or `max_pixels` is below 1.
    """
    validate_batch_arguments(photos, errors)
    check_max_pixels(max_pixels)
    model = resolve_model(model)
    worker_model = model.create_worker_model()

    def create_request(photo: PhotoSource) -> PredictionRequest:
        request = PredictionRequest(photo, worker_model, max_pixels)
        synchronize_tensor(request.photo)
        return request

    batches = iterate_batches(
        (capture_error(create_request, photo) for photo in photos),
        MAX_PREDICTION_BATCH_SIZE if model.session.config.on_gpu else 1,
        MAX_BATCH_BYTES,
        lambda request: request.byte_count if isinstance(request, PredictionRequest) else 0,
    )
    results = map_with_prefetch(partial(_predict_batch, worker_model), batches, model.threads)
    return apply_error_policy(chain.from_iterable(results), errors)


def _create_inputs(model: Model, requests: list[RequestOrError]) -> list[DeviceArray | RecsalError]:
    """Return each request's model input or error. A GPU decodes the JPEG files as one batch."""
    files = {
        index: (request.photo, request.input_shape)
        for index, request in enumerate(requests)
        if isinstance(request, PredictionRequest)
        and isinstance(request.photo, Photo)
        and request.photo.file
    }
    previews = {}
    with translate_backend_errors(model.backend):
        if files and (decoder := model.session.get_jpeg_decoder()):
            previews = dict(zip(files, decoder.create_previews([*files.values()]), strict=True))
    return [
        capture_error(PredictionRequest.create_input, request)
        if previews.get(index) is None
        else previews[index]
        for index, request in enumerate(requests)
    ]


def _predict_batch(model: Model, requests: list[Any]) -> list[Saliency | RecsalError]:
    inputs = _create_inputs(model, requests)
    results: list[Any] = list(inputs)  # errors stay at their index
    indices_by_layout: dict[object, list[int]] = defaultdict(list)
    for index, pixels in enumerate(inputs):
        if not isinstance(pixels, RecsalError):
            indices_by_layout[pixels.device, type(pixels), pixels.shape].append(index)
    for indices in indices_by_layout.values():
        batch_maps = model.predict_maps(stack_images([inputs[index] for index in indices]))
        for index, maps in zip(indices, batch_maps, strict=True):
            # A view would keep the whole batch in memory for as long as this result.
            maps = maps.clone() if is_tensor(maps) else maps.copy()
            results[index] = requests[index].create_result(maps)
        synchronize_tensor(results[indices[-1]].density)
    return results
