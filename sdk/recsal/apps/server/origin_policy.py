"""Keeps web pages of other origins from using the service through their visitor's browser."""

import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsal.apps.server.errors import create_error_response

HOST_HEADER_PATTERN = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
CONTENT_SECURITY_POLICY = (
    b"default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
)
RESPONSE_HEADERS = {
    b"cache-control": b"no-store",  # a browser's cache would put photos on disk
    b"content-security-policy": CONTENT_SECURITY_POLICY,
    b"cross-origin-resource-policy": b"same-origin",
    b"x-content-type-options": b"nosniff",
}
# Swagger UI starts from an inline script.
INLINE_POLICY = b"; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"
DOCUMENTATION_HEADERS = RESPONSE_HEADERS | {
    b"content-security-policy": CONTENT_SECURITY_POLICY + INLINE_POLICY
}


class OriginPolicyMiddleware:
    """Rejects foreign Origin and Host headers, and adds `RESPONSE_HEADERS`.

    A browser sends a cross-origin multipart POST without a preflight, so omitting CORS headers is
    not enough. With DNS rebinding a foreign page becomes same-origin, but keeps its own Host.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._host_patterns = ["localhost", *(pattern.lower() for pattern in allowed_hosts)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        added_headers = DOCUMENTATION_HEADERS if scope["path"] == "/docs" else RESPONSE_HEADERS

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added_headers.items()]
            await send(message)

        reason = self._get_rejection_reason(Headers(scope=scope))
        app = create_error_response(HTTPStatus.FORBIDDEN, reason) if reason else self._app
        await app(scope, receive, send_with_headers)

    def _get_rejection_reason(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not self._is_allowed_host(host):
            return f"the Host {host!r} is not allowed: add its name with --allow-host"
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return f"the Origin {origin!r} is not allowed: expected that of the Host {host!r}"
        return None

    def _is_allowed_host(self, host: str) -> bool:
        if not (match := HOST_HEADER_PATTERN.fullmatch(host)):
            return False
        name = match["address"] or match["name"]
        try:
            ipaddress.ip_address(name)  # an address cannot be rebound
        except ValueError:
            return any(fnmatchcase(name, pattern) for pattern in self._host_patterns)
        return True
