"""Writes model-labelled label maps. Photos that already have one are skipped, so it resumes."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from tqdm import tqdm

from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from recsal_export.data.cache import PROGRESS_INTERVAL_SECONDS
from recsal_export.data.photo_store import load_photo_store
from recsal_export.modeling.network import to_density
from recsal_export.modeling.weights import load_network
from recsal_export.segmentation.datasets import SubjectPhoto, read_subject_objects
from recsal_export.segmentation.label_format import (
    LabelMap,
    create_label_map,
    get_label_path,
    read_label_map,
    write_label_map,
)
from recsal_export.segmentation.mask_filters import (
    MAX_DETECTED_AREA_FRACTION,
    MIN_DETECTION_SCORE,
    MIN_PREDICTED_IOU,
    classify_subject,
    compute_area_fraction,
    merge_objects,
    select_whole_objects,
)
from recsal_export.segmentation.teachers import Detector, Sam2Teacher

LABEL_SHAPE = (384, 512)
SUBJECT_DETECTOR_SHAPE = (288, 320)  # subjects are large
POINT_COUNT = 8  # clicks per photo, for the objects that the detector has no class for


@dataclass(frozen=True)
class LabelingRun:
    output_directory: Path
    device: torch.device
    deadline: float = math.inf  # in `time.monotonic()` seconds

    def write_labels(
        self, photos: Sequence[Path], label_batch: Callable[[Sequence[Path]], list[LabelMap]]
    ) -> None:
        self.output_directory.mkdir(parents=True, exist_ok=True)
        pending = [x for x in photos if not get_label_path(self.output_directory, x).exists()]
        batches = list(batched(pending, 1 if self.device.type == "cpu" else 32))
        with ThreadPoolExecutor(1) as writer, torch.inference_mode():
            writes = []
            for batch in tqdm(batches, "labeling", mininterval=PROGRESS_INTERVAL_SECONDS):
                if time.monotonic() > self.deadline:
                    break
                torch.manual_seed(0)  # a resumed run samples the same clicks
                for photo, label_map in zip(batch, label_batch(batch), strict=True):
                    path = get_label_path(self.output_directory, photo)
                    writes.append(writer.submit(write_label_map, path, label_map))
            for write in writes:
                write.result()


def label_subjects(items: Sequence[SubjectPhoto], detector: Detector, run: LabelingRun) -> None:
    """Label each object of the published subject masks as a person or not."""
    mask_paths = dict(items)

    def label_batch(photos: Sequence[Path]) -> list[LabelMap]:
        images = load_photo_store(photos, SUBJECT_DETECTOR_SHAPE, run.device).get_images(
            slice(None)
        )
        detections = detector.detect_objects(images, SUBJECT_DETECTOR_SHAPE)
        all_scores = (detections.scores * detections.is_person).cpu().numpy()
        return [
            create_label_map(
                [
                    (mask, classify_subject(mask, boxes, scores))
                    for mask in read_subject_objects(mask_paths[photo])
                ],
                read_label_map(mask_paths[photo]).shape,
            )
            for photo, boxes, scores in zip(
                photos, detections.boxes.cpu().numpy(), all_scores, strict=True
            )
        ]

    run.write_labels(list(mask_paths), label_batch)


def label_scenes(
    photos: Sequence[Path], detector: Detector, teacher: Sam2Teacher, run: LabelingRun
) -> None:
    """Segment the detected objects of each photo, and others at salient points."""
    saliency_network = load_network(BUNDLED_MODELS_DIRECTORY / "fast")[0].to(run.device)
    detector_shape = (teacher.side * 3 // 4, teacher.side)

    def label_batch(paths: Sequence[Path]) -> list[LabelMap]:
        images = load_photo_store(paths, LABEL_SHAPE, run.device).get_images(slice(None))
        detections = detector.detect_objects(images, detector_shape)
        embeddings = teacher.embed_images(images)
        is_detected = detections.scores > MIN_DETECTION_SCORE
        count = max(int(is_detected.sum(1).max()), 1)
        candidates = teacher.segment_boxes(embeddings, detections.boxes[:, :count])
        logits, is_person = candidates.logits[:, :, 0], detections.is_person[:, :count]
        is_valid = is_detected[:, :count] & (
            compute_area_fraction(logits) < MAX_DETECTED_AREA_FRACTION
        )
        covered = ((logits > 0) & is_valid[..., None, None]).any(1, keepdim=True)
        is_valid &= candidates.predicted_ious[..., 0] > MIN_PREDICTED_IOU

        small_images = F.interpolate(images, saliency_network.architecture.size, mode="area")
        density = to_density(saliency_network(small_images).maps[:, :1])
        points = sample_uncovered_points(density, covered)
        clicked_logits = select_whole_objects(*teacher.segment_points(embeddings, points), covered)
        logits = torch.cat([logits.where(is_valid[..., None, None], -1), clicked_logits], 1)
        masks = F.interpolate(logits, LABEL_SHAPE, mode="bilinear") > 0
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(merge_objects, masks.cpu().numpy(), is_person.tolist()))

    run.write_labels(photos, label_batch)


def sample_uncovered_points(density: Tensor, covered: Tensor) -> Tensor:
    """Sample (N, POINT_COUNT, 2) x, y in [0, 1] by saliency, outside (N, 1, S, S) `covered`."""
    side = covered.shape[-1]
    density = F.interpolate(density, (side, side), mode="bilinear")
    weights = density.sqrt() * (1 - F.max_pool2d(covered.float(), 5, 1, 2)) + 1e-12
    cells = torch.multinomial(weights.flatten(1), POINT_COUNT)
    return (torch.stack([cells % side, cells // side], -1) + 0.5) / side
