"""Converts the parameters in version 1 recipes to the current operators'."""

from dataclasses import replace

import cv2
import numpy as np

from recsal.array_types import FloatImage
from recsal.image.roi import Roi, RoiArray, to_hwc
from recsal.operators.base import ParameterSet

MAX_LAYER_COUNT = 6  # patches that overlap at one pixel


def migrate_version1_parameters(operator_name: str, parameters: ParameterSet) -> ParameterSet:
    """Express a version 1 warp, which blended a few rigid patches, as layers of an offset field."""
    if operator_name != "warp":
        return parameters
    roi = parameters.fields["correction"].roi
    inverse_map = _invert_flow(parameters, roi)

    def undo_flow(values: FloatImage) -> FloatImage:
        """Version 1's flow displaced only the sources. Now it displaces the fields too."""
        return np.asarray(
            cv2.remap(values, inverse_map, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
            np.float32,
        )

    weights = np.zeros((*roi.box.shape, MAX_LAYER_COUNT), np.float32)
    offsets = np.zeros((*weights.shape, 2), np.float32)
    for index, offset in enumerate(parameters.values["offsets"]):
        patch = undo_flow(parameters.fields[f"patch {index}"].resample(roi, cv2.BORDER_CONSTANT))
        # At each pixel, the patch replaces the layer with the lowest weight.
        rows, columns = np.nonzero(patch > weights.min(2))
        layers = weights[rows, columns].argmin(1)
        weights[rows, columns, layers] = patch[rows, columns]
        offsets[rows, columns, layers] = offset
    layer_count = int(weights.any((0, 1)).sum())
    fields = {
        "offsets": RoiArray(offsets[:, :, :layer_count].reshape(*roi.box.shape, -1), roi),
        "weights": RoiArray(weights[..., :layer_count], roi),
        "correction": RoiArray(undo_flow(parameters.fields["correction"].values), roi),
    }
    return replace(parameters, values={"flow": parameters.values["flow"]}, fields=fields)


def _invert_flow(parameters: ParameterSet, roi: Roi) -> FloatImage:
    """Return (h, w, 2): the x and y that the smooth flow moves to each pixel of `roi`."""
    flow = RoiArray(to_hwc(parameters.values["flow"]), parameters.rois["flow"]).resample(roi)
    positions = np.moveaxis(np.indices(roi.box.shape)[::-1], 0, -1)
    return np.ascontiguousarray(positions - flow * roi.shape[::-1], np.float32)
