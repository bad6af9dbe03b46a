import os

import numpy as np
import pytest
import torch
from PIL import Image

from recsal_export.data.distillation import Teacher
from recsal_export.data.recorded_samples import load_recorded_samples
from recsal_export.datasets.recording import Recording
from recsal_export.modeling.weights import load_network

CPU = torch.device("cpu")


@pytest.fixture
def network(small_model_directory):
    return load_network(small_model_directory)[0]


def write_gray_photo(path, level):
    """Write a file whose size and modification time do not depend on `level`."""
    Image.new("RGB", (128, 96), (level,) * 3).save(path)
    os.utime(path, (1e9, 1e9))
    return path


def load_teacher_samples(network, photo):
    teacher = Teacher(network, network, photo.with_name("cache"), CPU)
    return teacher.create_distillation_samples([[photo]], 2, seed=0)


def load_fixation_samples(network, photo):
    recording = Recording(photo, [np.array([[9.0, 9.0]])])
    return load_recorded_samples([recording], network, photo.with_name("cache"), CPU)


@pytest.mark.parametrize("load_samples", [load_teacher_samples, load_fixation_samples])
def test_cache_is_reused_until_a_photo_is_replaced(network, tmp_path, load_samples):
    photo = write_gray_photo(tmp_path / "photo.tiff", 40)

    def list_medians():
        return {int(sample.image.median()) for sample in load_samples(network, photo)}

    def list_shards():
        return {path: path.stat().st_ino for path in (tmp_path / "cache").iterdir()}

    assert list_medians() == {40}
    shards = list_shards()
    assert list_medians() == {40} and list_shards() == shards
    write_gray_photo(photo, 200)
    assert list_medians() == {200}


def test_cache_is_invalidated_by_any_teacher_weight(network, tmp_path):
    photo = write_gray_photo(tmp_path / "photo.tiff", 40)
    before = load_teacher_samples(network, photo)[0].targets
    network.centre_prior.data[..., :3] += 1
    assert not torch.equal(load_teacher_samples(network, photo)[0].targets, before)
