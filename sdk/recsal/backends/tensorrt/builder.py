"""Parses ONNX graphs and builds TensorRT engines. TensorRT for RTX does both without a GPU."""

import threading
from pathlib import Path
from typing import Any, NamedTuple

from recsal.backends.graph import GraphSpec
from recsal.backends.graph_transforms import load_optimized_graph
from recsal.backends.tensorrt.library import IS_RTX, LOGGER, trt
from recsal.errors import BackendError

_build_lock = threading.Lock()  # attributes the logged errors to one build


class ParsedGraph(NamedTuple):
    builder: Any
    network: Any
    parser: Any  # owns the weights that `network` refers to


def parse_graph(path: Path, precision: str) -> ParsedGraph:
    """Return the network for the ONNX file `path`, or raise `BackendError` with the reason."""
    builder = trt.Builder(LOGGER)
    # The graph's tensor types set the precision: TensorRT 11 has no builder flags for it.
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(load_optimized_graph(path, precision).SerializeToString()):
        reason = " ".join(str(parser.get_error(0)).split())
        raise BackendError(f"TensorRT cannot parse {path} in {precision}: {reason}")
    return ParsedGraph(builder, network, parser)


def build_engine(spec: GraphSpec, precision: str) -> bytes:
    """Return a serialized engine, or raise `BackendError` with the errors that TensorRT logged."""
    graph = parse_graph(spec.path, precision)
    config = graph.builder.create_builder_config()
    config.clear_flag(trt.BuilderFlag.TF32)
    if IS_RTX:
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # required for stream capture
    for profile in spec.profiles:
        optimization_profile = graph.builder.create_optimization_profile()
        for name in profile.opt_shapes:
            optimization_profile.set_shape(name, *(shapes[name] for shapes in profile))
        config.add_optimization_profile(optimization_profile)
    with _build_lock:
        LOGGER.errors.clear()
        engine = graph.builder.build_serialized_network(graph.network, config)
        if engine is None:
            # If the application created a logger first, TensorRT reports to that one.
            reason = "; ".join(LOGGER.errors) or "see the application's TensorRT log"
            raise BackendError(f"TensorRT cannot build {spec.path} in {precision}: {reason}")
    return bytes(engine)
