"""Compares `recsal serve` under load on the loopback interface with `predict_many`.

The clients run on the same cores as the service, so their CPU time counts against it.
"""

import argparse
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import repeat

import httpx2
import psutil

import recsal
from common.inputs import create_photo, encode_jpeg
from common.reporting import print_header, print_row
from recsal.apps.options import ServerOptions

HOST = "127.0.0.1"
# The photo's size, and the number of predictions in one round.
PREDICTION_WORKLOADS = {"0.3 MP": ((640, 480), 512), "12 MP": ((4000, 3000), 128)}
EDIT_PHOTO_SIZE, EDIT_BOX, EDIT_COUNT = (1600, 1200), "880,700,1080,900", 16


@contextmanager
def start_service() -> Iterator[tuple[psutil.Process, int]]:
    """Yield the process of `recsal serve` with its default limits, and its port."""
    program = "from recsal.apps.cli import main; main()"
    command = [sys.executable, "-c", program, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = int(re.search(rf"{HOST}:(\d+)", process.stdout.readline())[1])
            yield psutil.Process(process.pid), port
        finally:
            process.terminate()


def send_requests(
    request: httpx2.Request, request_count: int, client_count: int
) -> tuple[float, int]:
    """Return the requests per second and the number of failures.

    Each client reuses one raw connection, because an HTTP library would compete for the cores.
    """
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    data = f"POST {request.url.path} HTTP/1.1\r\n{header_lines}\r\n".encode() + request.read()
    indices = iter(range(request_count))

    def run_client(_: int) -> int:
        failure_count = 0
        with socket.create_connection((HOST, request.url.port)) as connection:
            reader = connection.makefile("rb")
            for _ in indices:
                connection.sendall(data)
                failure_count += not reader.readline().startswith(b"HTTP/1.1 200")
                headers = dict(line.split(b":", 1) for line in iter(reader.readline, b"\r\n"))
                reader.read(int(headers[b"content-length"]))
        return failure_count

    start_time = time.perf_counter()
    with ThreadPoolExecutor(client_count) as pool:
        failure_count = sum(pool.map(run_client, range(client_count)))
    return request_count / (time.perf_counter() - start_time), failure_count


def measure_sdk_rate(path: str, photo: bytes, count: int, model: recsal.Model) -> float:
    """Return the photos per second of the SDK's batch call for the endpoint `path`."""
    start_time = time.perf_counter()
    if path == "/v1/predict":
        for _ in recsal.predict_many(repeat(photo, count), model=model):
            pass
    else:
        box = recsal.Box(*map(int, EDIT_BOX.split(",")))
        for edit in recsal.reduce_many(repeat((photo, box), count), model=model):
            edit.encode("jpeg")
    return count / (time.perf_counter() - start_time)


def run_workload(
    name: str, path: str, photo: bytes, count: int, client_count: int, round_count: int
) -> None:
    """Alternate the SDK and a new service. The first round warms both up, and is not timed."""
    model = recsal.load_model(backend="cpu")
    fields = {"box": EDIT_BOX} if path == "/v1/reduce" else {}
    sdk_rates, service_rates, resident_mb, total_failure_count = [], [], [], 0
    with start_service() as (process, port):
        url = f"http://{HOST}:{port}{path}"
        request = httpx2.Request("POST", url, files={"photo": photo}, data=fields)
        for _ in range(round_count + 1):
            sdk_rates.append(measure_sdk_rate(path, photo, count, model))
            rate, failure_count = send_requests(request, count, client_count)
            service_rates.append(rate)
            total_failure_count += failure_count
            resident_mb.append(process.memory_info().rss / 1e6)
    ratios = [
        actual / reference for actual, reference in zip(service_rates, sdk_rates, strict=True)
    ]
    print_row(
        f"`{path}`, {name}",
        str(client_count),
        statistics.median(sdk_rates[1:]),
        statistics.median(service_rates[1:]),
        f"{statistics.median(ratios[1:]):.0%}",
        f"{total_failure_count} of {count * (round_count + 1)}",
        " ".join(f"{value:.0f}" for value in resident_mb),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the request counts")
    options = parser.parse_args()
    workloads = [
        (name, "/v1/predict", size, count, options.clients)
        for name, (size, count) in PREDICTION_WORKLOADS.items()
    ]
    workloads.append((*workloads[0][:4], ServerOptions().max_requests))
    workloads.append(("2 MP", "/v1/reduce", EDIT_PHOTO_SIZE, EDIT_COUNT, options.clients))
    print_header(
        "Work", "Clients", "SDK /s", "Service /s", "Ratio", "Failed", "MB after each round"
    )
    for name, path, size, count, client_count in workloads:
        photo, count = encode_jpeg(create_photo(*size)), max(round(count * options.scale), 1)
        run_workload(name, path, photo, count, client_count, options.rounds)


if __name__ == "__main__":
    main()
