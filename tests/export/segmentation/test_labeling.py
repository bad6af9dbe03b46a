import shutil

import numpy as np
import pytest
import torch

from recsal_export.cli import main
from recsal_export.segmentation import teachers
from recsal_export.segmentation.datasets import list_subject_photos
from recsal_export.segmentation.label_format import CATEGORY_STRIDE, Category, read_label_map
from recsal_export.segmentation.labeling import LabelingRun, label_scenes, label_subjects
from recsal_export.segmentation.mask_filters import merge_objects, select_whole_objects
from recsal_export.segmentation.teachers import Detections, MaskCandidates

CPU = torch.device("cpu")


class LeftPersonDetector:
    """Detects a person in the left half, and an object with a low score in the right half."""

    call_count = 0

    def detect_objects(self, images, shape):
        self.call_count += 1
        boxes = torch.tensor([[[0, 0, 0.5, 1], [0.5, 0, 1, 1]]])
        return Detections(boxes, torch.tensor([[0.99, 0.3]]), torch.tensor([[True, False]]))


class FakeSam2Teacher:
    """Segments the red pixels for any box, and the green pixels for any point."""

    side = 256

    def embed_images(self, images):
        return (torch.nn.functional.interpolate(images, (64, 64)) - 0.5) * 40

    def segment_boxes(self, embeddings, boxes):
        return self.create_candidates(embeddings[:, :1], boxes.shape[1], 1)

    def segment_points(self, embeddings, points):
        return self.create_candidates(embeddings[:, 1:2], points.shape[1], 3)

    def create_candidates(self, logits, *counts):
        return MaskCandidates(logits[:, None].expand(1, *counts, -1, -1), torch.ones(1, *counts))


def create_mask(rows, columns):
    mask = np.zeros((60, 80), bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


def read_categories(path):
    """Return the categories at the red disc and at the green disc, and the number of objects."""
    label_map = read_label_map(path)
    height, width = label_map.shape
    values = [label_map[y * height // 90, x * width // 120] for x, y in ((25, 25), (90, 50))]
    return [value // CATEGORY_STRIDE for value in values], len(np.unique(label_map)) - 1


def test_label_subjects_marks_persons_and_resumes(subject_directory, tmp_path):
    items, detector = list_subject_photos(subject_directory), LeftPersonDetector()
    for count in (1, 2):
        label_subjects(items[:count], detector, LabelingRun(tmp_path, CPU))
    assert detector.call_count == 2
    assert read_categories(tmp_path / "0.png") == ([Category.PERSON, Category.OBJECT], 2)


def test_label_scenes_segments_detected_and_clicked_objects(subject_directory, tmp_path):
    photos = [subject_directory / "images/0.jpg"]
    label_scenes(photos, LeftPersonDetector(), FakeSam2Teacher(), LabelingRun(tmp_path, CPU))
    assert read_categories(tmp_path / "0.png") == ([Category.PERSON, Category.OBJECT], 2)


@pytest.mark.parametrize(
    ("output_name", "expected_message"),
    [("labels", "share a stem"), ("photos", "is inside the input"), ("photos/x", "is inside")],
)
def test_label_rejects_ambiguous_label_paths(
    subject_directory, tmp_path, monkeypatch, capsys, output_name, expected_message
):
    monkeypatch.delattr(teachers, "Detector")  # a regression must not download it
    (photos := tmp_path / "photos").mkdir()
    for name in ("a.jpg", "a.png"):
        shutil.copy(subject_directory / "images/0.jpg", photos / name)
    assert main(["label", str(photos), "--count", "1", "-o", str(tmp_path / output_name)]) != 0
    assert expected_message in capsys.readouterr().err


def test_merge_objects_absorbs_worn_objects_and_speckles():
    person, tie = create_mask((5, 55), (10, 40)), create_mask((15, 30), (22, 27))
    speckled = person ^ create_mask((40, 42), (20, 22)) ^ create_mask((2, 4), (70, 72))
    label_map = merge_objects(np.stack([tie, speckled]), [False, True])
    assert np.array_equal(label_map, person * (Category.PERSON * CATEGORY_STRIDE + 1))


@pytest.mark.parametrize(("whole_iou", "expected_side"), [(0.9, 15), (0.3, 5)])
def test_select_whole_objects_prefers_largest_reliable_mask(whole_iou, expected_side):
    masks = torch.from_numpy(np.stack([create_mask((0, x), (0, x)) for x in (5, 15, 60)]))
    ious, covered = torch.tensor([[[0.9, whole_iou, 0.9]]]), torch.zeros(1, 1, 60, 80).bool()
    logits = select_whole_objects(masks[None, None] * 10.0 - 5, ious, covered)
    assert (logits > 0).sum() == expected_side**2
