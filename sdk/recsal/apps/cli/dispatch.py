"""Converting parsed arguments to typed options, and calling the subcommand."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from recsal.apps.batch.request import BatchRequest
from recsal.apps.cli.diagnosis import benchmark_backend, check_backends
from recsal.apps.cli.find_command import FindOptions, list_distractions
from recsal.apps.cli.parser import create_parser
from recsal.apps.cli.photo_commands import process_photos
from recsal.apps.cli.runner import run_command
from recsal.apps.options import (
    STUDIO_OPTIONS,
    CropOptions,
    EditOptions,
    ModelOptions,
    OutputOptions,
    PredictOptions,
    ServerOptions,
    TaskOptions,
)
from recsal.errors import RecsalError

SERVER_MODULES = "fastapi", "fastapi_offline", "prometheus_client", "starlette", "uvicorn"
EXTRA_BY_MODULE = {"av": "video", "matplotlib": "gaze", "ray": "ray"} | dict.fromkeys(
    SERVER_MODULES, "server"
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the `recsal` command on `arguments` (default: `sys.argv`) and return its exit status."""
    return run_command("recsal", _run_subcommand, create_parser().parse_args(arguments))


def _run_subcommand(arguments: argparse.Namespace) -> None:
    try:
        _dispatch_subcommand(arguments)
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module not in EXTRA_BY_MODULE:
            raise
        message = f"{module} is missing: install recsal[{EXTRA_BY_MODULE[module]}]"
        raise RecsalError(message) from error


def _dispatch_subcommand(arguments: argparse.Namespace) -> None:
    if arguments.command == "check":
        return check_backends(ModelOptions(arguments.model, device=arguments.device))
    model_options = ModelOptions(
        arguments.model,
        arguments.backend,
        arguments.device,
        arguments.precision,
        arguments.threads,
        arguments.segmenter,
    )
    match arguments.command:
        case "bench":
            benchmark_backend(model_options, arguments.batches, arguments.seconds, arguments.json)
        case "find":
            options = FindOptions(
                keep=arguments.keep,
                max_count=arguments.top,
                max_pixels=arguments.max_pixels,
                overwrite=arguments.overwrite,
                as_json=arguments.json,
            )
            list_distractions(arguments.photos, arguments.output, options, model_options)
        case "gaze":
            from recsal.apps.cli.gaze import run_gaze_study

            run_gaze_study(
                arguments.original,
                arguments.edited,
                model_options,
                mask_directory=arguments.masks,
                viewing_time_ms=arguments.viewing_time,
                output_directory=arguments.output,
                overwrite=arguments.overwrite,
            )
        case "studio":
            from recsal.apps.server.command import run_server

            run_server(model_options, replace(STUDIO_OPTIONS, port=arguments.port))
        case "serve":
            from recsal.apps.server.command import run_server

            run_server(model_options, _create_server_options(arguments))
        case _:
            process_photos(_create_request(arguments, model_options))


def _create_server_options(arguments: argparse.Namespace) -> ServerOptions:
    return ServerOptions(
        host=arguments.host,
        port=arguments.port,
        allowed_hosts=tuple(arguments.allow_host),
        max_upload_bytes=arguments.max_upload_bytes,
        max_pixels=arguments.max_pixels,
        max_requests=arguments.max_requests,
    )


def _create_request(arguments: argparse.Namespace, model_options: ModelOptions) -> BatchRequest:
    task: TaskOptions
    if arguments.command == "predict":
        task, mask = PredictOptions(arguments.overlay, arguments.max_pixels), None
    elif arguments.command == "crop":
        task, mask = CropOptions(arguments.aspect_ratio, arguments.max_pixels), None
    else:
        mask = arguments.mask
        task = EditOptions(
            increases_saliency=arguments.increases_saliency,
            keep=arguments.keep,
            operator=arguments.operator,
            target=arguments.target,
            strength=arguments.strength,
            margin=arguments.margin,
            max_pixels=arguments.max_pixels,
        )
    output_options = OutputOptions(
        quality=arguments.quality,
        metadata=not arguments.no_metadata,
        overwrite=arguments.overwrite,
    )
    return BatchRequest(
        inputs=tuple(arguments.photos),
        mask=mask,
        output=arguments.output,
        task=task,
        output_options=output_options,
        model_options=model_options,
        ray_address=arguments.ray,
    )
