import pytest
import torch
import torch.nn.functional as F

from recsal_export.data.batched_augmentation import crop_images
from recsal_export.segmentation.batches import correct_worst_samples, create_batch
from recsal_export.segmentation.datasets import list_subject_photos
from recsal_export.segmentation.object_store import LabeledPhoto, ObjectTable, load_object_store


@pytest.fixture(scope="module")
def store(subject_directory):
    items = [LabeledPhoto(*item, False) for item in list_subject_photos(subject_directory)]
    return load_object_store(items, (96, 96), torch.device("cpu"))


def sample_batch(store, table, task):
    torch.manual_seed(0)
    return create_batch(store, ObjectTable(*(torch.cat([x] * 4) for x in table)), task, 64)


def read_coverage_at_points(batch):
    return crop_images(batch.masks, batch.points[:, None, :, :2])[:, 0, 0]


def test_object_store_lists_components_and_their_union(store):
    assert store.objects.photo_indices.bincount().tolist() == [2] * 5
    expected = torch.tensor([9 / 120, 9 / 90, 107 / 120, 67 / 90]) * 2 - 1
    assert store.unions.bounds[0] == pytest.approx(expected, abs=0.03)


def test_create_batch_aligns_masks_with_images(store):
    batch = sample_batch(store, store.unions, "subject")
    brightness = F.avg_pool2d(batch.images.sum(1, keepdim=True), 2)
    is_disc = brightness > (brightness.amin((2, 3), True) + brightness.amax((2, 3), True)) / 2
    assert (is_disc == (batch.masks > 0.5)).float().mean() > 0.97
    assert not batch.points.any()
    assert not batch.boxes.any()


def test_create_batch_clicks_inside_and_excludes_outside(store):
    batch = sample_batch(store, store.objects, "click")
    coverage, labels = read_coverage_at_points(batch), batch.points[..., 2]
    assert (labels[:, 0] == 1).all()
    assert coverage[labels == 1].mean() > 0.85
    assert coverage[labels == -1].mean() < 0.3


def test_create_batch_boxes_enclose_masks(store):
    batch = sample_batch(store, store.objects, "box")
    for mask, box in zip(batch.masks[:, 0], (batch.boxes + 1) * 16, strict=True):
        x0, y0, x1, y1 = box.round().int().tolist()
        assert 0.4 < mask[y0:y1, x0:x1].mean() < 0.9
        assert mask[y0:y1, x0:x1].sum() > 0.95 * mask.sum()


@pytest.mark.parametrize(("logit", "expected_label"), [(9.0, -1), (-9.0, 1)])
def test_correct_worst_samples_clicks_on_error(store, logit, expected_label):
    batch = sample_batch(store, store.objects, "box")
    logits = batch.masks.logit(1e-4)
    logits[3] = logit
    corrected = correct_worst_samples(batch, logits, 1)
    assert torch.equal(corrected.masks[0], batch.masks[3])
    assert corrected.points[0, -1, 2] == expected_label
    assert (read_coverage_at_points(corrected)[0, -1] > 0.5) == (expected_label == 1)
