import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from recsal_export.cli import main
from recsal_export.segmentation import loop
from recsal_export.segmentation.label_format import Category, create_label_map, write_label_map
from recsal_export.segmentation.weights import load_segmenter
from recsal_export.training.checkpoint import save_checkpoint


@pytest.fixture
def train(subject_directory, untrained_directory):
    def run_command(output_directory, *arguments):
        defaults = ["--from", untrained_directory, "--batch-size", 5, "--epochs", 4]
        command = ["train", subject_directory, "-o", output_directory, *defaults, *arguments]
        return main([*map(str, command)])

    return run_command


def test_train_resumes_to_same_weights(
    train, subject_directory, untrained_directory, tmp_path, monkeypatch, capsys
):
    scenes, labels = tmp_path / "scenes", tmp_path / "labels"
    scenes.mkdir()
    labels.mkdir()
    for name in ("labeled", "unlabeled"):
        shutil.copy(subject_directory / "images/0.jpg", scenes / f"{name}.jpg")
    mask = np.pad(np.ones((30, 30), bool), ((10, 50), (10, 80)))
    write_label_map(labels / "labeled.png", create_label_map([(mask, Category.PERSON)], mask.shape))
    arguments = "--photos", scenes, "--labels", labels
    assert train(tmp_path / "whole", *arguments) == 0

    def save_and_interrupt(*checkpoint):
        save_checkpoint(*checkpoint)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(loop, "save_checkpoint", save_and_interrupt)
        assert train(tmp_path / "resumed", *arguments) != 0
    assert torch.load(tmp_path / "resumed/checkpoint.pt")["step"] == 2
    assert train(tmp_path / "resumed") != 0
    assert "other data or settings" in capsys.readouterr().err
    assert train(tmp_path / "resumed", *arguments) == 0

    initial, expected, actual = (
        load_file(directory / "weights.safetensors")
        for directory in (untrained_directory, tmp_path / "whole", tmp_path / "resumed")
    )
    assert all(torch.equal(actual[name], expected[name]) for name in expected)
    assert not torch.equal(actual["mask_head.weight"], initial["mask_head.weight"])
    entry = load_segmenter(tmp_path / "resumed")[1][-1]
    assert entry["subject_masks"] == {subject_directory.name: 4}  # the first is held out
    assert (entry["model_labelled_scenes"], entry["steps"]) == ({"scenes": 1}, 4)


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--size", "96x64"], "must be a square whose side is a multiple of 32, got 96x64"),
        (["--teacher", "accurate"], "--teacher does not apply to a segmenter"),
        (["--labels", "missing"], "--labels must be a directory"),
        (["--batch-size", "1"], "batch_size must be at least 2, got 1"),
    ],
)
def test_train_rejects_invalid_options(train, tmp_path, capsys, arguments, expected_message):
    assert train(tmp_path / "run", *arguments) != 0
    assert expected_message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_train_rejects_photos_without_annotations(train, subject_directory, tmp_path, capsys):
    photos = subject_directory / "images"
    assert train(tmp_path, "--photos", photos) != 0
    assert "has a label map" in capsys.readouterr().err
    assert main(["train", str(photos), "--preset", "segmenter", "-o", str(tmp_path)]) != 0
    assert "has no subject masks" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("photo_names", "label_value", "expected_message"),
    [(["a.jpg", "a.png"], 1, "share a stem"), (["a.jpg"], 255, "values up to 191, got 255")],
)
def test_train_rejects_invalid_label_map(
    train, subject_directory, tmp_path, capsys, photo_names, label_value, expected_message
):
    scenes, labels = tmp_path / "scenes", tmp_path / "labels"
    scenes.mkdir()
    labels.mkdir()
    for name in photo_names:
        shutil.copy(subject_directory / "images/0.jpg", scenes / name)
    write_label_map(labels / "a.png", np.full((90, 120), label_value, np.uint8))
    assert train(tmp_path / "run", "--photos", scenes, "--labels", labels) != 0
    assert expected_message in capsys.readouterr().err
