"""INT8 quantization of the prediction graph, as TensorRT requires it: symmetric per-channel QDQ."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from onnxruntime.quantization import CalibrationMethod, QuantType, quantize_static
from onnxruntime.quantization.quant_utils import add_pre_process_metadata

from recsal.backends.graph_transforms import load_optimized_graph
from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal.errors import ModelError
from recsal.evaluation.metrics import cc
from recsal.networks.model_card import ModelCard
from recsal.photo import read_photo

MIN_PHOTO_COUNT, MAX_PHOTO_COUNT = 4, 64
VALIDATION_FRACTION = 0.25
MIN_INT8_CC = 0.99  # with the FP32 graph's density


def write_quantized_graph(
    graph_path: Path, output_path: Path, photo_paths: Sequence[Path], card: ModelCard
) -> None:
    """Calibrate on most of the photos, and raise `ModelError` unless the rest agree with FP32."""
    if len(photo_paths) < MIN_PHOTO_COUNT:
        raise ModelError(
            f"INT8 needs at least {MIN_PHOTO_COUNT} typical photos, got {len(photo_paths)}"
        )
    inputs = [
        {"photos": read_photo(path).create_preview(card.size)[None]}
        for path in photo_paths[:: len(photo_paths) // MAX_PHOTO_COUNT + 1]
    ]
    validation_count = int(VALIDATION_FRACTION * len(inputs))
    model = load_optimized_graph(graph_path, "fp32")
    add_pre_process_metadata(model)  # its constants are already folded
    conv_names = [node.name for node in model.graph.node if node.op_type == "Conv"]
    with redirect_stdout(io.StringIO()):  # the calibrator prints its progress
        quantize_static(
            model,
            output_path,
            SimpleNamespace(get_next=partial(next, iter(inputs[validation_count:]), None)),
            op_types_to_quantize=["Conv"],
            nodes_to_exclude=conv_names[-1:],
            per_channel=True,
            activation_type=QuantType.QInt8,
            calibrate_method=CalibrationMethod.Percentile,  # ignores outliers
            extra_options={
                "ActivationSymmetric": True,
                "QuantizeBias": False,
                "OpTypesToExcludeOutputQuantization": ["Conv"],
            },
        )
    graphs = OnnxRuntimeGraph(output_path, 1), OnnxRuntimeGraph(graph_path, 1)
    channel = card.maps.index(card.density)
    mean_cc = np.mean(
        [cc(*(graph(**x)[0][0, channel] for graph in graphs)) for x in inputs[:validation_count]]
    )
    if not mean_cc >= MIN_INT8_CC:
        raise ModelError(
            f"INT8 validation failed: CC with FP32 is {mean_cc:.3f}, "
            f"expected at least {MIN_INT8_CC}"
        )
