"""Export of PyTorch networks to ONNX graphs, model directories and TensorRT engines."""
