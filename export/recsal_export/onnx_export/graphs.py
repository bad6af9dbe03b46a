"""Exports a network's two ONNX graphs. Both reference the weights file as external data."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor
from torch.export import Dim
from torch.func import functional_call

from recsal_export.modeling.network import OUTPUT_NAMES, Prediction, RecSal, to_density
from recsal_export.onnx_export.backward import trace_with_backward
from recsal_export.onnx_export.conversion import export_function
from recsal_export.onnx_export.function_modes import FoldBatchNorm

SAFETENSORS_LENGTH_BYTES = 8  # the field before the JSON header


def has_ranked_maps(network: RecSal) -> bool:
    architecture = network.architecture
    return (architecture.head, architecture.supervision) == ("non-incremental", "spatial")


def predict_maps(
    run_network: Callable[[Tensor], Prediction], photos: Tensor, includes_ranked_maps: bool
) -> Tensor:
    """Map (N, H, W, 3) uint8 to the four outputs and any ranked maps, each summing to 1."""
    prediction = run_network(photos.permute(0, 3, 1, 2).float() / 255)
    return to_density(
        torch.cat([prediction.maps, prediction.sequence], 1)
        if includes_ranked_maps
        else prediction.maps
    )


def compute_input_gradient(
    run_network: Callable[[Tensor], Prediction], crops: Tensor, weights: Tensor, output_name: str
) -> tuple[Tensor, Tensor]:
    """Return the density at the crops' size, with mean 1, and its weighted sum's gradient."""
    crops = crops.detach().requires_grad_()
    logits = run_network(crops).maps.narrow(1, OUTPUT_NAMES.index(output_name), 1)
    density = F.interpolate(
        to_density(logits) * (logits.shape[2] * logits.shape[3]), crops.shape[2:], mode="bilinear"
    )
    return density.detach(), torch.autograd.grad(density, crops, weights)[0]


class GraphExporter:
    """Traces the weights as inputs, so that constant folding does not embed an FP32 copy."""

    def __init__(self, network: RecSal, weights_path: Path) -> None:
        self.network, self.weights_path = network, weights_path
        self.tensors = {name: x for name, x in load_file(weights_path).items() if x.ndim > 1}

    def export_prediction(self) -> onnx.ModelProto:
        def run_prediction(photos: Tensor, *weight_tensors: Tensor) -> Tensor:
            return predict_maps(
                self._bind_weights(weight_tensors), photos, has_ranked_maps(self.network)
            )

        photos = torch.zeros(2, *self.network.architecture.size, 3, dtype=torch.uint8)
        multiple = self.network.multiple
        axes = {
            0: Dim("batch"),
            1: multiple * Dim("rows", min=2),
            2: multiple * Dim("columns", min=2),
        }
        return self._export_graph(run_prediction, {"photos": photos}, axes, ["maps"])

    def export_gradient(self, side: int, output_name: str) -> onnx.ModelProto:
        def run_gradient(
            crops: Tensor, weights: Tensor, *weight_tensors: Tensor
        ) -> tuple[Tensor, Tensor]:
            return compute_input_gradient(
                self._bind_weights(weight_tensors), crops, weights, output_name
            )

        inputs = {"crops": torch.zeros(2, 3, side, side), "weights": torch.zeros(2, 1, side, side)}
        graph = trace_with_backward(
            run_gradient, list(inputs.values()), list(self.tensors.values())
        )
        return self._export_graph(graph.forward, inputs, {0: Dim("batch")}, ["density", "gradient"])

    def _bind_weights(self, weight_tensors: tuple[Tensor, ...]) -> Callable[[Tensor], Prediction]:
        state = {name: x.float() for name, x in zip(self.tensors, weight_tensors, strict=True)}

        def run_network(photos: Tensor) -> Prediction:
            with FoldBatchNorm():
                prediction: Prediction = functional_call(self.network, state, photos)
            return prediction

        return run_network

    def _export_graph(
        self,
        function: Callable[..., Any],
        inputs: dict[str, Tensor],
        axes: dict[int, Dim],
        output_names: list[str],
    ) -> onnx.ModelProto:
        model = export_function(
            function, inputs | self.tensors, output_names, dict.fromkeys(inputs, axes)
        )
        link_weights(model.graph, self.weights_path)
        return model


def link_weights(graph: onnx.GraphProto, weights_path: Path) -> None:
    """Replace the inputs that name a tensor in `weights_path` with references into that file."""
    with weights_path.open("rb") as file:
        header = json.loads(
            file.read(int.from_bytes(file.read(SAFETENSORS_LENGTH_BYTES), "little"))
        )
        data_start = file.tell()
    used_names = {name for node in graph.node for name in node.input}
    for value in [value for value in graph.input if value.name in header]:
        graph.input.remove(value)
        if value.name in used_names:
            begin, end = header[value.name]["data_offsets"]
            tensor = graph.initializer.add(
                name=value.name,
                dims=header[value.name]["shape"],
                data_type=value.type.tensor_type.elem_type,
                data_location=onnx.TensorProto.EXTERNAL,
            )
            external_data = {
                "location": weights_path.name,
                "offset": data_start + begin,
                "length": end - begin,
            }
            for key, entry in external_data.items():
                tensor.external_data.add(key=key, value=str(entry))
