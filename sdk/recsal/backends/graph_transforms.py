"""ONNX graph transforms that the GPU backends apply when they load a graph."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator


def load_optimized_graph(path: Path, precision: str) -> onnx.ModelProto:
    """Return the graph in `path` in `precision`, with embedded weights, as TensorRT accepts it."""
    model = onnx.load(path)
    if precision != "int8":  # folding would dequantize the weights
        fold_constants(model)
    cast_uint8_inputs(model.graph)
    if precision == "fp16":
        convert_to_fp16(model.graph)
    return model


def fold_constants(model: onnx.ModelProto) -> None:
    """Replace each node whose inputs are all constant with initializers."""
    graph = model.graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    nodes = []
    for node in graph.node:
        if all(name in constants for name in node.input if name):
            inputs = {name: constants[name] for name in node.input if name}
            outputs = ReferenceEvaluator(node, opsets).run(None, inputs)
            constants |= dict(zip(node.output, map(np.asarray, outputs), strict=True))
        else:
            nodes.append(node)
    used_names = sorted({name for node in nodes for name in node.input} & constants.keys())
    initializers = [numpy_helper.from_array(constants[name], name) for name in used_names]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, initializers))


def cast_uint8_inputs(graph: onnx.GraphProto) -> None:
    """Make a Cast to FP32 the only consumer of each uint8 input, as TensorRT requires.

    The prediction graph transposes its input before casting it, which is faster on a CPU.
    """
    for value in graph.input:
        consumers = [node for node in graph.node if value.name in node.input]
        is_uint8 = value.type.tensor_type.elem_type == TensorProto.UINT8
        if not is_uint8 or all(node.op_type == "Cast" for node in consumers):
            continue
        cast_name = f"{value.name}.float"
        for node in consumers:
            node.input[:] = [cast_name if name == value.name else name for name in node.input]
        cast = helper.make_node("Cast", [value.name], [cast_name], to=TensorProto.FLOAT)
        graph.node.insert(0, cast)
        del graph.value_info[:]  # it records the former types


def convert_to_fp16(graph: onnx.GraphProto) -> None:
    """Convert a prediction graph up to its last Softmax, whose outputs would underflow in FP16."""
    softmax_index = max(index for index, node in enumerate(graph.node) if node.op_type == "Softmax")
    scale_names = {x for node in graph.node if node.op_type == "Resize" for x in node.input[1:]}
    for node in graph.node[:softmax_index]:
        for attribute in node.attribute:
            if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
                attribute.i = TensorProto.FLOAT16
    for tensor in graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scale_names:
            values = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    logits_name = graph.node[softmax_index].input[0]
    graph.node[softmax_index].input[0] = cast_name = f"{logits_name}.fp32"
    cast = helper.make_node("Cast", [logits_name], [cast_name], to=TensorProto.FLOAT)
    graph.node.insert(softmax_index, cast)
