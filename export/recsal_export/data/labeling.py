"""Runs a teacher network on a batch of images, for its maps and its intermediate features."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recsal.evaluation.gaze_csv import GazeError
from recsal.image.geometry import Shape
from recsal_export.data.samples import compute_target_shape, scale_shape
from recsal_export.modeling.network import RecSal, to_density
from recsal_export.modeling.precision import create_autocast, has_native_bfloat16

DISTILLED_FEATURE_MAPS = slice(2, None)  # of the teacher's five


class Labels(NamedTuple):
    targets: Tensor  # (N, 2 + step_count, h, w), in the order of `create_target_maps`
    teacher_features: Tensor  # (N, K, h, w)


def check_student(teacher: RecSal, student: RecSal) -> None:
    """Raise `GazeError` if `student` has a frozen encoder, or another head than `teacher`."""
    expected, actual = (
        (architecture.head, architecture.supervision, architecture.step_count)
        for architecture in (teacher.architecture, student.architecture)
    )
    if student.architecture.head != "base" and actual != expected:
        raise GazeError(
            "a student needs its teacher's head, supervision and step count: "
            f"expected {expected}, got {actual}"
        )
    if student.architecture.frozen_encoder:
        raise GazeError("a student needs a trainable encoder, got a frozen one")


class Labeler:
    """Labels images for `student`. It moves `teacher` to `device`, and lowers its precision."""

    def __init__(self, teacher: RecSal, student: RecSal, device: torch.device) -> None:
        self._teacher, self._student, self._device = teacher.eval().to(device), student, device
        self._projections = [
            decoder.get_submodule("lateral") for decoder in teacher.decoders[DISTILLED_FEATURE_MAPS]
        ]
        self.feature_channel_count = sum(
            teacher.architecture.decoder_widths[DISTILLED_FEATURE_MAPS]
        )
        for layer in teacher.encoder.modules():
            if isinstance(layer, nn.Linear) and has_native_bfloat16(device):
                layer.bfloat16()  # autocast would convert the weights on every call

    def compute_teacher_shape(self, input_shape: Shape) -> Shape:
        """Return the teacher's input shape for a student's input of `input_shape`."""
        scale = self._teacher.architecture.size[0] / self._student.architecture.size[0]
        return scale_shape(input_shape, scale, self._teacher.multiple)

    @torch.no_grad()
    def label_images(self, images: Tensor, input_shape: Shape) -> Labels:
        """Label (N, 3, H, W) `images` of the teacher's shape for the student's `input_shape`."""
        with create_autocast(self._device):
            feature_maps = self._teacher.encode(images)
            prediction = self._teacher.decode(feature_maps)
            pooled_shape = feature_maps[-1].shape[2], feature_maps[-1].shape[3]
            projected = [
                F.adaptive_avg_pool2d(projection(features), pooled_shape)
                for projection, features in zip(
                    self._projections, feature_maps[DISTILLED_FEATURE_MAPS], strict=True
                )
            ]
        # The density is the target for the fixation map too: it is that map's expected value.
        maps = to_density(torch.cat([prediction.maps[:, [0, 0]], prediction.sequence], 1))
        target_shape = compute_target_shape(self._student, input_shape)
        targets = F.interpolate(maps, target_shape, mode="bilinear")
        return Labels(targets, torch.cat(projected, 1).bfloat16())
