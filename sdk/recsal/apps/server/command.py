"""`recsal serve` and `recsal studio`: the listening socket and the ASGI server."""

import errno
import socket

import uvicorn
from fastapi import FastAPI

from recsal.apps.options import DEFAULT_PORT, ModelOptions, ServerOptions, load_model_from_options
from recsal.apps.server.application import create_application
from recsal.errors import RecsalError

AUTOMATIC_PORTS = range(DEFAULT_PORT, DEFAULT_PORT + 100)
SHUTDOWN_TIMEOUT_S = 10  # requests that are still running are then cancelled


def run_server(model_options: ModelOptions, options: ServerOptions) -> None:
    """Serve the API and the studio until SIGINT or SIGTERM."""
    with create_listener(options.host, options.port) as listener:
        application = create_application(load_model_from_options(model_options), options)
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        print(f"The studio is at {url} and the API documentation at {url}/docs", flush=True)
        create_server(application).run([listener])


def create_server(application: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        application,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S,
    )
    return uvicorn.Server(config)


def create_listener(host: str, port: int | None) -> socket.socket:
    """Listen on `port` or, if it is None, on the first free one of `AUTOMATIC_PORTS`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    ports = AUTOMATIC_PORTS if port is None else [port]
    for candidate in ports:
        try:
            listener = socket.create_server((host, candidate), family=family)
            break
        except OSError as error:
            if error.errno != errno.EADDRINUSE or candidate == ports[-1]:
                message = f"cannot listen on host={host!r}, port={candidate}: {error.strerror}"
                raise RecsalError(message) from error
    # Connections inherit it. Otherwise a response's body waits for its headers' acknowledgment.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
