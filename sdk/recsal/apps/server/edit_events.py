"""An edit's progress and result as a stream of JSON lines."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi import Request
from fastapi.responses import StreamingResponse

from recsal.apps.server.errors import STATUS_BY_ERROR_TYPE, get_error_status
from recsal.apps.server.service import JobContext, get_service

EVENTS_MEDIA_TYPE = "application/x-ndjson"
PROGRESS_DECIMALS = 2

type Event = dict[str, Any]


async def stream_events(
    request: Request, job: Callable[[JobContext, Callable[[float], None]], Event]
) -> StreamingResponse:
    """Stream `{"progress": fraction}` lines, and then the result of `job` or its error.

    The response starts with the first fraction above 0, so invalid input gets its usual status.
    """
    loop = asyncio.get_running_loop()
    fractions: asyncio.Queue[float | None] = asyncio.Queue()  # None follows the last one
    last_fraction = 0.0

    def report_progress(fraction: float) -> None:
        nonlocal last_fraction
        if (fraction := round(fraction, PROGRESS_DECIMALS)) > last_fraction:
            last_fraction = fraction
            loop.call_soon_threadsafe(fractions.put_nowait, fraction)

    def finish_stream(task: asyncio.Task[Event]) -> None:
        if not task.cancelled():
            task.exception()  # marks it as retrieved, in case the client has disconnected
        fractions.put_nowait(None)

    async def generate_lines(fraction: float | None) -> AsyncIterator[str]:
        while fraction is not None:
            yield json.dumps({"progress": fraction}) + "\n"
            fraction = await fractions.get()
        try:
            event = task.result()
        except tuple(STATUS_BY_ERROR_TYPE) as error:
            event = {"status": get_error_status(error), "detail": str(error)}
        yield json.dumps(event) + "\n"

    pool = get_service(request).edit_pool
    task = asyncio.create_task(pool.run_job(request, lambda context: job(context, report_progress)))
    task.add_done_callback(finish_stream)
    if (first_fraction := await fractions.get()) is None:
        task.result()
    return StreamingResponse(generate_lines(first_fraction), media_type=EVENTS_MEDIA_TYPE)
