"""Forward and backward passes of a stack of 3x3 convolutions with ReLU, in array arithmetic.

Images are (rows, channels, columns), so that each row is one small matrix product. That keeps
BLAS on the calling thread, where it does not compete with the predictor's threads.
A layer is an (output channels, 9 * input channels + 1) matrix whose last column is the bias.
"""

import numpy as np

from recsal.array_types import DeviceArray, DoubleArray, FloatArray

TAP_OFFSETS = [(y, x) for y in range(3) for x in range(3)]
TAP_COUNT = len(TAP_OFFSETS)
CENTER_TAP = TAP_OFFSETS.index((1, 1))


def create_pointwise_layer(matrix: DoubleArray) -> FloatArray:
    """Return a layer that applies `matrix` to the center tap, with no bias."""
    output_count, input_count = matrix.shape
    layer = np.zeros((output_count, TAP_COUNT * input_count + 1), np.float32)
    layer[:, _get_center_tap_slice(input_count)] = matrix
    return layer


def forward(layers: list[DeviceArray], x: DeviceArray) -> tuple[DeviceArray, list[DeviceArray]]:
    """Return the output, and each layer's unfolded input for `backward`."""
    inputs: list[DeviceArray] = []
    for layer in layers:
        inputs.append(_unfold_patches(np.maximum(x, 0) if inputs else x))
        x = layer @ inputs[-1]
    return x, inputs


def backward(
    layers: list[DeviceArray], inputs: list[DeviceArray], gradient: DeviceArray
) -> list[DeviceArray]:
    """Return the gradient with respect to each layer, given the output's `gradient`."""
    gradients = []
    for index in reversed(range(len(layers))):
        gradients.append((gradient @ inputs[index].swapaxes(1, 2)).sum(0))
        if index:
            output_count, input_count = len(layers[index]), layers[index].shape[1] // TAP_COUNT
            flipped = layers[index][:, :-1].reshape(output_count, TAP_COUNT, input_count)[:, ::-1].T
            gradient = flipped.reshape(input_count, -1) @ _unfold_patches(gradient)[:, :-1]
            gradient *= inputs[index][:, _get_center_tap_slice(input_count)] > 0
    return gradients[::-1]


def _get_center_tap_slice(input_count: int) -> slice:
    return slice(CENTER_TAP * input_count, (CENTER_TAP + 1) * input_count)


def _unfold_patches(x: DeviceArray) -> DeviceArray:
    """Stack each pixel's zero-padded 3x3 patch, and a 1 for the bias, along the channel axis."""
    rows, channels, columns = x.shape
    padded = np.zeros_like(x, shape=(rows + 2, channels, columns + 2), order="C")
    padded[1:-1, :, 1:-1] = x
    taps = [padded[top : top + rows, :, left : left + columns] for top, left in TAP_OFFSETS]
    return np.concatenate([*taps, np.ones_like(x[:, :1])], 1)
