"""ONNX graph execution on the CPU and on GPUs."""
