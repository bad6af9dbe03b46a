"""The ASGI application: routes, middleware and the studio's static files."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from recsal.apps.options import ServerOptions
from recsal.apps.server import analysis_routes, edit_routes
from recsal.apps.server.admission import AdmissionMiddleware
from recsal.apps.server.errors import ERROR_RESPONSES, register_error_handlers
from recsal.apps.server.metrics import Metrics, MetricsMiddleware
from recsal.apps.server.origin_policy import OriginPolicyMiddleware
from recsal.apps.server.responses import Health
from recsal.apps.server.service import Service, get_service
from recsal.networks.saliency_model import Model
from recsal.operators.registry import OPERATOR_NAMES

STATIC_DIRECTORY = Path(__file__).with_name("static")
DESCRIPTION = (
    "Predict where people will look in a photo, and edit distractions away. The service keeps "
    "nothing between requests. Coordinates are upright pixels from the top left."
)

router = APIRouter()


def create_application(model: Model, options: ServerOptions) -> FastAPI:
    """Return the application, with `model` loaded and warmed up.

    Raises:
        ModelError: A file of the predictor is missing or damaged.
        BackendError: The model's backend cannot run.
    """
    service, metrics = Service(model, options), Metrics()

    @asynccontextmanager
    async def manage_lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.shut_down()

    application = FastAPIOffline(
        title="recsal",
        version=version("recsal"),
        description=DESCRIPTION,
        redoc_url=None,
        lifespan=manage_lifespan,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"validatorUrl": None},  # the default is an external service
    )
    application.state.service, application.state.metrics = service, metrics
    for module in (analysis_routes, edit_routes):
        application.include_router(module.router, responses=ERROR_RESPONSES)
    application.include_router(router)
    application.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))
    register_error_handlers(application)
    # The last one added sees a request first.
    application.add_middleware(AdmissionMiddleware, options, metrics.active_requests)
    application.add_middleware(OriginPolicyMiddleware, (options.host, *options.allowed_hosts))
    endpoints = {*application.openapi()["paths"]}
    application.add_middleware(MetricsMiddleware, metrics, endpoints)
    return application


@router.get("/", include_in_schema=False)
async def get_studio_page() -> FileResponse:
    return FileResponse(STATIC_DIRECTORY / "index.html")


@router.get("/health")
async def get_health(request: Request) -> Health:
    """Report the model and the limits. This answers even when the queue is full."""
    service = get_service(request)
    return Health(
        model=service.model.card.name,
        backend=service.model.backend,
        operators=["auto", *OPERATOR_NAMES],
        max_upload_bytes=service.options.max_upload_bytes,
        max_pixels=service.options.max_pixels,
        max_requests=service.options.max_requests,
    )


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(request: Request) -> Response:
    """Report counters and latencies in the Prometheus text format."""
    registry = request.app.state.metrics.registry
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
