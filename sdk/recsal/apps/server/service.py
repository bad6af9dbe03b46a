"""The model and the worker threads that requests share."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, cast

from starlette.requests import Request

from recsal.apps.options import ServerOptions
from recsal.errors import Cancelled
from recsal.networks.graph_specs import MAX_PREDICTION_BATCH_SIZE
from recsal.networks.saliency_model import Model


@dataclass(frozen=True)
class JobContext:
    """What a job needs on its worker thread. `cancel` is set when its client disconnects."""

    model: Model
    max_pixels: int
    cancel: threading.Event

    def check_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled("the client disconnected")


type Job[Result] = Callable[[JobContext], Result]


class WorkerPool:
    """Runs jobs in order of arrival. A job uses all of the model's threads if it is alone."""

    def __init__(self, model: Model, worker_count: int, max_pixels: int) -> None:
        self._model, self._worker_model = model, model.create_worker_model()
        self._worker_model.warm_up()
        self._max_pixels = max_pixels
        self._executor = ThreadPoolExecutor(worker_count, "recsal-server")
        # The executor's queue keeps a cancelled item until a worker is free, so it holds only the
        # key: a disconnected client's upload is released at once.
        self._jobs: dict[threading.Event, Job[object]] = {}

    async def run_job[Result](self, request: Request, job: Job[Result]) -> Result:
        """Return the result of `job`. The body of `request` must have been read.

        Raises:
            Cancelled: The client disconnected. A queued job then never starts.
        """
        cancel = threading.Event()
        self._jobs[cancel] = job
        result = asyncio.wrap_future(self._executor.submit(self._execute_job, cancel))
        disconnection: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([result, disconnection], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise Cancelled("the client disconnected")
            return cast(Result, result.result())
        finally:
            cancel.set()
            result.cancel()
            disconnection.cancel()
            # An exception's traceback refers to this frame, so `result` would close a cycle that
            # keeps the job's arrays until the next garbage collection.
            del self._jobs[cancel], result

    def shut_down(self) -> None:
        self._executor.shutdown(cancel_futures=True)

    def _execute_job(self, cancel: threading.Event) -> object:
        model = self._model if len(self._jobs) == 1 else self._worker_model
        job = self._jobs.get(cancel)
        return job and job(JobContext(model, self._max_pixels, cancel))


class Service:
    """Predictions have their own pool, so that they never wait behind edits."""

    def __init__(self, model: Model, options: ServerOptions) -> None:
        model.warm_up()
        self.model, self.options = model, options
        # On a GPU, each blocked thread contributes one photo to the next batch.
        thread_count = MAX_PREDICTION_BATCH_SIZE if model.session.config.on_gpu else model.threads
        self.prediction_pool = WorkerPool(model, thread_count, options.max_pixels)
        self.edit_pool = WorkerPool(model, model.threads, options.max_pixels)

    def shut_down(self) -> None:
        self.prediction_pool.shut_down()
        self.edit_pool.shut_down()


def get_service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service
