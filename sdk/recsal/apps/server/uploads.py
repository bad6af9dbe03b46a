"""Multipart parsing in memory. By default Starlette moves a file above 1 MB to disk."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser

MULTIPART_TYPE = "multipart/form-data"


class _InMemoryParser(MultiPartParser):
    spool_max_size = 0  # a SpooledTemporaryFile without a limit never rolls over


class _InMemoryRequest(Request):
    async def form(self, **limits: Any) -> FormData:  # type: ignore[override]
        content_type = self.headers.get("content-type", "")
        if not content_type.lower().startswith(MULTIPART_TYPE):
            detail = f"Content-Type must be {MULTIPART_TYPE}, got {content_type!r}"
            raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, detail)
        try:
            return await _InMemoryParser(self.headers, self.stream(), **limits).parse()
        except MultiPartException as error:
            raise HTTPException(HTTPStatus.BAD_REQUEST, error.message) from error


class InMemoryUploadRoute(APIRoute):
    """A route whose uploads never reach the disk."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            return await handler(_InMemoryRequest(request.scope, request.receive))

        return handle_request
