"""Prometheus metrics."""

import time
from collections.abc import Collection
from http import HTTPStatus

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recsal.apps.server.errors import CLIENT_CLOSED_REQUEST

DURATION_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "recsal_requests", "Finished requests", ["endpoint", "status"], registry=registry
        )
        self.durations = Histogram(
            "recsal_request_duration_seconds",
            "Time from a request's headers to the end of its response",
            ["endpoint"],
            buckets=DURATION_BUCKETS_S,
            registry=registry,
        )
        self.active_requests = Gauge(
            "recsal_active_requests", "Requests uploading, queued or running", registry=registry
        )


class MetricsMiddleware:
    """Records each request. Paths outside `endpoints` share one label, which bounds the series."""

    def __init__(self, app: ASGIApp, metrics: Metrics, endpoints: Collection[str]) -> None:
        self._app, self._metrics, self._endpoints = app, metrics, endpoints

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        endpoint = scope["path"] if scope["path"] in self._endpoints else "other"
        status: int = HTTPStatus.INTERNAL_SERVER_ERROR
        start_time, is_disconnected, is_complete = time.perf_counter(), False, False

        async def receive_and_record() -> Message:
            nonlocal is_disconnected
            message = await receive()
            is_disconnected |= message["type"] == "http.disconnect" and not is_complete
            return message

        async def send_and_record(message: Message) -> None:
            nonlocal status, is_complete
            if message["type"] == "http.response.start":
                status = message["status"]
            else:
                is_complete = not message.get("more_body")
            await send(message)

        try:
            await self._app(scope, receive_and_record, send_and_record)
        finally:
            status = CLIENT_CLOSED_REQUEST if is_disconnected else status
            self._metrics.requests.labels(endpoint, int(status)).inc()
            self._metrics.durations.labels(endpoint).observe(time.perf_counter() - start_time)
