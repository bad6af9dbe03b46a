import numpy as np
import pytest
import torch
from PIL import Image

from recsal_export.data.labeling import Labeler
from recsal_export.data.online_batches import OnlineDistillationBatches, OnlineRecordedBatches
from recsal_export.data.online_views import sample_view_grid
from recsal_export.datasets.recording import Recording
from recsal_export.modeling.network import to_density
from recsal_export.modeling.weights import load_network
from recsal_export.training.losses import compute_cc

CPU = torch.device("cpu")


def compute_centroids(maps):
    """Return each (h, w) map's center of mass, as fractions of its height and width."""
    weights = maps / maps.sum((1, 2), keepdim=True)
    y, x = ((torch.arange(side) + 0.5) / side for side in maps.shape[1:])
    return torch.stack([weights.sum(2) @ y, weights.sum(1) @ x], 1)


@pytest.mark.parametrize("photo_shape", [(120, 160), (160, 120)])
def test_recorded_batches_keep_fixations_on_their_pixels(
    small_model_directory, tmp_path, photo_shape
):
    pixels = np.zeros((*photo_shape, 3), np.uint8)
    pixels[46:55, 36:45] = 255
    Image.fromarray(pixels).save(photo := tmp_path / "square.png")
    network = load_network(small_model_directory)[0]
    recording = Recording(photo, [np.array([[40.0, 50.0]])])
    (images,), targets, _ = OnlineRecordedBatches([recording], network, 16, 0, CPU)[0]
    expected = compute_centroids((images.mean(1) > 0.4).float())
    assert (images.shape[2] > images.shape[3]) == (photo_shape[0] > photo_shape[1])
    assert (compute_centroids(targets[:, 1]) - expected).abs().max() < 0.03
    assert expected[:, 1].min() < 0.5 < expected[:, 1].max()  # some crops are mirrored


def test_distillation_batches_label_the_rendered_views(small_model_directory, study_directory):
    teacher, student = (load_network(small_model_directory)[0] for _ in range(2))
    photos, labeler = sorted(study_directory.glob("*.png")), Labeler(teacher, student, CPU)
    batches = OnlineDistillationBatches(photos, labeler, student, 4, 0, CPU)
    (images,), targets, teacher_features = batches[0]
    with torch.no_grad():
        density = to_density(student(images).maps[:, :1])
    expected = torch.nn.functional.interpolate(density, targets.shape[2:], mode="bilinear")
    assert compute_cc(targets[:, 0], expected[:, 0]).min() > 0.98
    assert teacher_features.shape[1] == batches.teacher_channel_count
    assert not torch.equal(batches[1].inputs[0], images)
    assert torch.equal(batches[0].inputs[0], images)


@pytest.mark.parametrize("aspect_ratio", [0.5, 1.0, 3.0])
def test_view_grid_is_inside_the_photo_and_nearly_undistorted(aspect_ratio):
    grid = sample_view_grid(torch.full((64,), aspect_ratio), (12, 16), (0.5, 1.2))
    x_steps = (grid[:, 0, 1, 0] - grid[:, 0, 0, 0]).abs() * aspect_ratio
    y_steps = grid[:, 1, 0, 1] - grid[:, 0, 0, 1]
    assert grid.abs().max() <= 1
    assert (x_steps / y_steps).log().abs().max() < 0.11
