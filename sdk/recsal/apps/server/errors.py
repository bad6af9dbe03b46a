"""The status and the JSON body of each kind of error."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from recsal.errors import (
    BackendError,
    Cancelled,
    MaskError,
    ModelError,
    PhotoError,
    RecsalError,
    TooLargeError,
)

CLIENT_CLOSED_REQUEST = 499  # nginx's convention; it reaches only the metrics
MAX_QUOTED_LENGTH = 80
MAX_LISTED_ERROR_COUNT = 5


class InvalidFieldError(RecsalError):
    """A form field has an invalid value."""


class ErrorBody(BaseModel):
    """One line that names the cause."""

    detail: str


STATUS_BY_ERROR_TYPE: dict[type[Exception], int] = {
    TooLargeError: HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    PhotoError: HTTPStatus.UNPROCESSABLE_ENTITY,
    MaskError: HTTPStatus.UNPROCESSABLE_ENTITY,
    InvalidFieldError: HTTPStatus.UNPROCESSABLE_ENTITY,
    Cancelled: CLIENT_CLOSED_REQUEST,
    BackendError: HTTPStatus.SERVICE_UNAVAILABLE,
    ModelError: HTTPStatus.SERVICE_UNAVAILABLE,  # the segmenter loads on its first request
}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorBody, "description": description}
    for status, description in {
        400: "The multipart body is malformed.",
        403: "The request has a foreign Origin or an unknown Host.",
        408: "The upload stalled.",
        413: "The body, an image or a recipe exceeds a limit.",
        422: "A field is missing or invalid, or a file is unreadable.",
        503: "The queue is full, the backend failed, or a model file is damaged.",
    }.items()
}


def create_error_response(status: int, message: str) -> JSONResponse:
    return JSONResponse({"detail": message}, status)


def get_error_status(error: Exception) -> int:
    return STATUS_BY_ERROR_TYPE.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)


@contextmanager
def translate_option_errors() -> Iterator[None]:
    """Re-raise a `ValueError`, with which the SDK rejects an option, as `InvalidFieldError`."""
    try:
        yield
    except ValueError as error:
        raise InvalidFieldError(str(error)) from error


def register_error_handlers(application: FastAPI) -> None:
    for error_type in STATUS_BY_ERROR_TYPE:
        application.add_exception_handler(error_type, _handle_sdk_error)
    application.add_exception_handler(RequestValidationError, _handle_validation_error)


async def _handle_sdk_error(_: Request, error: Exception) -> JSONResponse:
    return create_error_response(get_error_status(error), str(error))


async def _handle_validation_error(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    messages = []
    for item in error.errors()[:MAX_LISTED_ERROR_COUNT]:
        field_name = item["loc"][:2][-1]
        reason = "expected a file upload" if "UploadFile" in item["msg"] else item["msg"]
        message = f"{field_name}: {reason}"
        if isinstance(value := item.get("input"), str):
            message += f", got {value[:MAX_QUOTED_LENGTH]!r}"
        messages.append(message)
    return create_error_response(HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(messages))
