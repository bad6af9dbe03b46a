"""Measures the latency and the CC of `fast` on this CPU, in FP32 and in INT8."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnxruntime.quantization import QuantType, quantize_static

import recsal
from common.timing import measure_median_times
from recsal.backends.onnx_runtime import OnnxRuntimeGraph
from recsal.evaluation.metrics import cc
from recsal.image.resize import resize
from recsal.networks.model_card import PREDICTION_GRAPH_FILE_NAME
from recsal.photo import read_photo
from recsal_export.data.supervision import compute_fixation_density
from recsal_export.datasets import read_dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osie", type=Path)
    osie, model = parser.parse_args().osie, recsal.load_model()

    def read_input(recording):
        return read_photo(recording.photo).create_preview(model.card.size)[None]

    with TemporaryDirectory() as directory:
        folded, quantized = Path(directory, "folded.onnx"), Path(directory, "int8.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(model.directory / PREDICTION_GRAPH_FILE_NAME, options)
        calibration = (
            {"photos": read_input(recording)} for recording in read_dataset(osie, "train")[:100]
        )
        reader = SimpleNamespace(get_next=partial(next, calibration, None))
        op_types = ["Conv", "Add", "Relu", "Concat", "Resize", "AveragePool"]
        quantize_static(
            folded,
            quantized,
            reader,
            op_types_to_quantize=op_types,
            per_channel=True,
            activation_type=QuantType.QUInt8,
        )
        graphs = {"FP32": model.directory / PREDICTION_GRAPH_FILE_NAME, "INT8": quantized}
        graphs = {name: OnnxRuntimeGraph(path, model.threads) for name, path in graphs.items()}
    recordings = read_dataset(osie, "val")
    times_ms = measure_median_times(
        {name: partial(run, photos=read_input(recordings[0])) for name, run in graphs.items()}, 200
    )
    for name, run in graphs.items():
        shapes = (read_photo(recording.photo).shape for recording in recordings)
        scores = [
            cc(
                resize(run(photos=read_input(recording))[0][0, 0], shape),
                compute_fixation_density(recording, shape),
            )
            for recording, shape in zip(recordings, shapes, strict=True)
        ]
        print(f"{name}: CC {np.mean(scores):.3f}, {times_ms[name]:.2f} ms")


if __name__ == "__main__":
    main()
