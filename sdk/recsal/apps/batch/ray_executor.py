"""Running a batch on Ray Data. Every node must see the inputs and the output at the same paths."""

import logging
import os
import pickle
import secrets
import shutil
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

import ray

from recsal.apps.batch.discovery import normalize_path
from recsal.apps.batch.execution import create_failure_record
from recsal.apps.batch.interrupts import defer_termination
from recsal.apps.batch.journal import append_to_journal
from recsal.apps.batch.planning import PlannedJob
from recsal.apps.batch.ray_worker import RayWorker, StagedResult, can_use_gpu
from recsal.apps.batch.report import Record
from recsal.apps.batch.request import BatchRequest
from recsal.apps.options import EditOptions, ModelOptions
from recsal.errors import PhotoError, RecsalError
from recsal.utils.atomic_write import copy_permissions, publish_file, translate_write_errors

JOBS_PER_THREAD = 8  # in one block, which is the unit that Ray retries


class Node(NamedTuple):
    cpu_count: int
    gpu_count: int
    can_use_gpu: bool


class WorkerPool(NamedTuple):
    """`size` workers that each reserve `thread_count` CPUs and `gpu_count` GPUs."""

    size: int
    thread_count: int
    gpu_count: int
    backend: str


def run_on_ray(
    jobs: list[PlannedJob], request: BatchRequest, options_digest: str
) -> Generator[Record]:
    """Yield the record of each job, in order of completion.

    Workers stage their outputs. This process publishes each one just before it yields the record,
    so that neither an interrupt nor a dead worker leaves an output without a report line.
    """
    if request.ray_address == "local":  # would start a cluster, which queries cloud metadata hosts
        raise RecsalError("--ray joins a running cluster: start one with `ray start --head`")
    try:
        ray.init(request.ray_address, logging_level=logging.ERROR, log_to_driver=False)
    except ConnectionError as error:
        raise RecsalError(f"cannot connect to Ray at {request.ray_address}") from error
    staging_directory = normalize_path(request.output) / f".recsal-{secrets.token_hex(8)}"
    try:
        staging_directory.mkdir()
        for result in _map_jobs(jobs, request, options_digest, staging_directory):
            with defer_termination():
                yield _publish_output(result, jobs[result.job_index], request)
    except ray.exceptions.RayError as error:
        raise RecsalError(f"Ray failed: {str(error).strip().splitlines()[-1]}") from error
    finally:
        ray.shutdown()
        shutil.rmtree(staging_directory, ignore_errors=True)


def plan_worker_pool(nodes: list[Node], options: ModelOptions) -> WorkerPool:
    """Return one worker for each GPU if any GPU is usable, else workers for every CPU.

    The CPUs of a node are divided among its GPU workers, so they are also used on a node where
    the backend falls back to the CPU.
    """
    if not any(node.can_use_gpu for node in nodes):
        thread_count = options.threads or 1
        size = sum(node.cpu_count // thread_count for node in nodes)
        return WorkerPool(max(size, 1), thread_count, 0, options.backend or "cpu")
    gpu_nodes = [node for node in nodes if node.gpu_count]
    cpus_per_gpu = min(node.cpu_count // node.gpu_count for node in gpu_nodes)
    size = sum(node.gpu_count for node in gpu_nodes)
    return WorkerPool(size, options.threads or max(cpus_per_gpu, 1), 1, options.backend or "auto")


def _inspect_nodes(options: ModelOptions) -> list[Node]:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    resources = {node["NodeID"]: node["Resources"] for node in nodes if node["Alive"]}
    allows_gpu = options.backend != "cpu" and options.device != "cpu"
    usable_ids = [node_id for node_id, counts in resources.items() if counts.get("GPU", 0) >= 1]
    if not allows_gpu:
        usable_ids = []
    elif options.backend in (None, "auto"):  # a named backend fails instead of falling back
        probe = ray.remote(num_cpus=0, num_gpus=1)(can_use_gpu)
        probes = {
            node_id: probe.options(label_selector={"ray.io/node-id": node_id}).remote(options)
            for node_id in usable_ids
        }
        usable_ids = [node_id for node_id in usable_ids if ray.get(probes[node_id])]
    return [
        Node(int(counts.get("CPU", 0)), int(counts.get("GPU", 0)), node_id in usable_ids)
        for node_id, counts in resources.items()
    ]


def _map_jobs(
    jobs: list[PlannedJob], request: BatchRequest, options_digest: str, staging_directory: Path
) -> Iterator[StagedResult]:
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    task, model_options = request.task, request.model_options
    # Workers have their own working directory.
    if isinstance(task, EditOptions) and isinstance(task.keep, Path):
        task = replace(task, keep=normalize_path(task.keep))
    if model_options.directory:
        model_options = replace(model_options, name=str(normalize_path(model_options.directory)))
    if directory := model_options.segmenter_directory:
        model_options = replace(model_options, segmenter=str(normalize_path(directory)))
    pool = plan_worker_pool(_inspect_nodes(model_options), model_options)
    model_options = replace(model_options, backend=pool.backend, threads=pool.thread_count)
    worker_request = replace(request, task=task, model_options=model_options)
    blocks = batched(enumerate(jobs), JOBS_PER_THREAD * pool.thread_count)
    rows = [{"jobs": pickle.dumps(block)} for block in blocks]
    results = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
        RayWorker,
        fn_constructor_args=[worker_request, options_digest, staging_directory],
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=pool.size),
        num_cpus=pool.thread_count,
        num_gpus=pool.gpu_count,
    )
    for row in results.iter_rows():
        yield from pickle.loads(row["results"])


def _publish_output(result: StagedResult, planned: PlannedJob, request: BatchRequest) -> Record:
    output, overwrite = planned.job.output, request.output_options.overwrite
    if result.staged_path:
        try:
            with translate_write_errors(output, PhotoError):
                if planned.job.is_in_place:
                    append_to_journal(request.output, result.record)
                copy_permissions(output, result.staged_path)
                publish_file(result.staged_path, output.resolve(), overwrite=overwrite)
        except PhotoError as error:
            return create_failure_record(planned, str(error))
    return result.record
