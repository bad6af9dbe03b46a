"""The models that label photos: DETR detects whole objects, and SAM 2.1 segments them."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_convert
from torchvision.transforms.v2.functional import normalize

from recsal.image.geometry import Shape
from recsal_export.modeling.network import IMAGENET_DEVIATION, IMAGENET_MEAN
from recsal_export.modeling.precision import create_autocast

DETECTOR_CHECKPOINT = "facebook/detr-resnet-50"
DETECTION_COUNT = 12  # per photo
SAM2_FEATURE_STRIDES = (4, 8, 16)


class Detections(NamedTuple):
    """The `DETECTION_COUNT` most confident detections of each photo, in descending order."""

    boxes: Tensor  # (N, K, 4) x0, y0, x1, y1 in [0, 1]
    scores: Tensor  # (N, K)
    is_person: Tensor  # (N, K)


class MaskCandidates(NamedTuple):
    logits: Tensor  # (N, K, candidates, h, w)
    predicted_ious: Tensor  # (N, K, candidates)


def prepare_images(images: Tensor, shape: Shape) -> Tensor:
    resized = F.interpolate(images, shape, mode="bilinear")
    return torch.as_tensor(normalize(resized, IMAGENET_MEAN, IMAGENET_DEVIATION))


class Detector:
    def __init__(self, checkpoint: str, device: torch.device) -> None:
        from transformers import DetrForObjectDetection  # the import takes seconds

        model: Any = DetrForObjectDetection.from_pretrained(checkpoint, dtype=torch.float32)
        self.model = model.to(device, memory_format=torch.channels_last).eval()
        self.person_class = model.config.label2id["person"]

    def detect_objects(self, images: Tensor, shape: Shape) -> Detections:
        """Run the detector on (N, 3, H, W) `images` in [0, 1], resized to `shape`."""
        with create_autocast(images.device):
            output = self.model(pixel_values=prepare_images(images, shape))
        scores, classes = output.logits.float().softmax(-1)[..., :-1].max(-1)
        scores, order = scores.topk(DETECTION_COUNT)
        boxes = output.pred_boxes.float().take_along_dim(order[..., None], 1)
        corners = box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1)
        return Detections(corners, scores, classes.gather(1, order) == self.person_class)


class Sam2Teacher:
    """SAM 2.1 on square inputs of `side` pixels. It was trained at 1024."""

    def __init__(self, checkpoint: str, side: int, device: torch.device) -> None:
        from transformers import Sam2Config, Sam2Model

        config: Any = Sam2Config.from_pretrained(checkpoint)
        config.prompt_encoder_config.image_size = side
        config.vision_config.backbone_feature_sizes = [
            [side // x] * 2 for x in SAM2_FEATURE_STRIDES
        ]
        model = Sam2Model.from_pretrained(checkpoint, config=config, dtype=torch.float32)
        self.model, self.side, self.device = model.to(device).eval(), side, device

    def embed_images(self, images: Tensor) -> list[Tensor]:
        with create_autocast(self.device):
            return list(self.model.get_image_embeddings(prepare_images(images, (self.side,) * 2)))

    def segment_boxes(self, embeddings: list[Tensor], boxes: Tensor) -> MaskCandidates:
        """Return one candidate for each of the (N, K, 4) `boxes`, which are in [0, 1]."""
        return self._decode(embeddings, input_boxes=boxes * self.side, multimask_output=False)

    def segment_points(self, embeddings: list[Tensor], points: Tensor) -> MaskCandidates:
        """Return three candidates for each of the (N, K, 2) `points`, which are in [0, 1]."""
        return self._decode(
            embeddings,
            input_points=points[:, :, None] * self.side,
            input_labels=torch.ones_like(points[..., :1], dtype=torch.int32),
            multimask_output=True,
        )

    def _decode(self, embeddings: list[Tensor], **prompts: Tensor | bool) -> MaskCandidates:
        with create_autocast(self.device):
            output = self.model(image_embeddings=embeddings, **prompts)
        return MaskCandidates(output.pred_masks.float(), output.iou_scores.float())
