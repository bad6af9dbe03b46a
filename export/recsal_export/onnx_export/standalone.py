"""Writes a model's prediction as one self-contained ONNX file, for phones and browsers."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from recsal.backends.graph_transforms import load_optimized_graph
from recsal.errors import ModelError
from recsal.networks.graph_specs import create_sample_photo
from recsal.networks.model_card import (
    INT8_PREDICTION_GRAPH_FILE_NAME,
    PREDICTION_GRAPH_FILE_NAME,
    ModelCard,
)
from recsal.networks.saliency_model import load_model
from recsal.utils.atomic_write import atomic_write, translate_write_errors

INPUT_AXES = ("batch", "height", "width", 3)
MAP_AXES = ("map_height", "map_width")


def write_standalone_graph(
    model_directory: Path, path: Path, *, overwrite: bool, is_int8: bool = False
) -> None:
    """Write the prediction graph of `model_directory`, with embedded weights and named outputs.

    Raises:
        ModelError: The model is damaged, or `path` cannot be written.
    """
    model = load_model(model_directory, backend="cpu")
    map_count = model.predict_maps(create_sample_photo(model.card.size)[None]).shape[1]
    file_name = INT8_PREDICTION_GRAPH_FILE_NAME if is_int8 else PREDICTION_GRAPH_FILE_NAME
    standalone = load_optimized_graph(model_directory / file_name, "int8" if is_int8 else "fp32")
    graph = standalone.graph
    graph.input[0].CopyFrom(helper.make_tensor_value_info("photos", TensorProto.UINT8, INPUT_AXES))
    _split_outputs(graph, model.card, map_count)
    del graph.value_info[:]  # it names the former axes
    height, width = model.card.size
    properties = {
        "name": model.card.name,
        "size": f"{width}x{height}",
        "multiple": str(model.card.multiple),
        "preprocessing": model.card.preprocessing,
    }
    helper.set_model_props(standalone, properties)
    onnx.checker.check_model(standalone, full_check=True)
    with translate_write_errors(path, ModelError), atomic_write(path, overwrite=overwrite) as file:
        file.write(standalone.SerializeToString())


def _split_outputs(graph: onnx.GraphProto, card: ModelCard, map_count: int) -> None:
    """Replace the stacked output with the ones that `Saliency` has."""
    stacked_name = graph.output.pop().name
    channels_by_name: dict[str, int | list[int]] = {"density": card.maps.index(card.density)}
    channels_by_name |= {name: index for index, name in enumerate(card.maps)}
    if map_count > len(card.maps):
        channels_by_name["ranked"] = list(range(len(card.maps), map_count))
    for name, channels in channels_by_name.items():
        indices = numpy_helper.from_array(np.array(channels, np.int64), f"{name}.channels")
        graph.initializer.append(indices)
        graph.node.append(helper.make_node("Gather", [stacked_name, indices.name], [name], axis=1))
        axes = ["batch", *indices.dims, *MAP_AXES]
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, axes))
