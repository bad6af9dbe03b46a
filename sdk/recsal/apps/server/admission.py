"""Limits on the number of concurrent requests, and on the size and pace of their bodies."""

import asyncio
from http import HTTPStatus

from prometheus_client import Gauge
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsal.apps.options import ServerOptions
from recsal.apps.server.errors import create_error_response

RETRY_AFTER_S = 1


class AdmissionMiddleware:
    """Admits a POST request before its body is read, so that the limits bound memory."""

    def __init__(self, app: ASGIApp, options: ServerOptions, active_requests: Gauge) -> None:
        self._app, self._options, self._active_count = app, options, 0
        active_requests.set_function(lambda: self._active_count)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self._app(scope, receive, send)
        if self._active_count >= (limit := self._options.max_requests):
            message = f"the queue is full, with max_requests={limit} in progress: retry later"
            response = create_error_response(HTTPStatus.SERVICE_UNAVAILABLE, message)
            response.headers["Retry-After"] = str(RETRY_AFTER_S)
            return await response(scope, receive, send)
        self._active_count += 1
        try:
            await self._app(scope, self._limit_body(scope, receive), send)
        finally:
            self._active_count -= 1

    def _limit_body(self, scope: Scope, receive: Receive) -> Receive:
        declared_byte_count = int(Headers(scope=scope).get("content-length", 0))
        received_byte_count, has_more_body = 0, True
        timeout_s = self._options.upload_timeout_s

        async def receive_within_limits() -> Message:
            nonlocal received_byte_count, has_more_body
            if not has_more_body:
                return await receive()
            self._check_body_size(declared_byte_count)
            try:
                async with asyncio.timeout(timeout_s):
                    message = await receive()
            except TimeoutError:
                detail = f"the upload stalled for more than {timeout_s:g} s"
                headers = {"Connection": "close"}
                raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, detail, headers) from None
            received_byte_count += len(message.get("body", b""))
            has_more_body = message.get("more_body", False)
            self._check_body_size(received_byte_count)  # a chunked body declares no size
            return message

        return receive_within_limits

    def _check_body_size(self, byte_count: int) -> None:
        if byte_count > (limit := self._options.max_upload_bytes):
            raise HTTPException(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                f"the upload has at least {byte_count:,} bytes, "
                f"more than max_upload_bytes={limit:,}",
            )
