import shutil

import pytest
from PIL import Image

from recsal_export.modeling.weights import WEIGHTS_FILE_NAME, load_network
from recsal_export.training import loop, run
from support.images import create_grass_image


@pytest.mark.parametrize("is_online", [False, True])
def test_run_resumes_to_the_same_weights(
    fine_tune, study_directory, small_model_directory, tmp_path, monkeypatch, is_online
):
    options = ["--online", "--teacher", small_model_directory] if is_online else []
    arguments = study_directory, *options, "-o"
    assert fine_tune(*arguments, tmp_path / "uninterrupted") == 0
    save_checkpoint = loop.save_checkpoint

    def save_and_interrupt(path, module, optimizer, progress):
        save_checkpoint(path, module, optimizer, progress)
        if progress.step_count == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(loop, "save_checkpoint", save_and_interrupt)
    assert [fine_tune(*arguments, tmp_path / "resumed") for _ in range(2)] == [130, 0]
    expected, actual = (
        tmp_path / name / WEIGHTS_FILE_NAME for name in ("uninterrupted", "resumed")
    )
    assert actual.read_bytes() == expected.read_bytes()


def test_run_rejects_changed_settings_or_data(fine_tune, study_directory, tmp_path, capsys):
    study = shutil.copytree(study_directory, tmp_path / "study")
    arguments = study, "-o", tmp_path / "run", "--epochs", "0.2"
    assert fine_tune(*arguments) == 0

    def get_error_message(*options):
        assert fine_tune(*arguments, *options) == 1
        return capsys.readouterr().err.splitlines()[-1]

    assert "(seed in run.json)" in get_error_message("--seed", "5")
    Image.fromarray(create_grass_image((120, 160))).save(study / "0.png")
    assert "(photo_checksum in run.json)" in get_error_message()
    with (study / "fixations.csv").open("a") as file:
        file.write("\n0.png,1,9,9")
    assert "data_checksum" in get_error_message()


def test_run_stops_at_max_seconds(fine_tune, study_directory, tmp_path, capsys):
    arguments = study_directory, "-o", tmp_path, "--size", "96x64"
    for _ in range(2):  # the second call finds the run complete
        assert fine_tune(*arguments, "--max-seconds", "1e-6") == 0
        network, history = load_network(tmp_path)
        assert (network.architecture.size, history[-1]["completed_steps"]) == ((64, 96), 1)
    assert fine_tune(*arguments[:3], "--max-seconds", "1e-6") == 1
    assert "(size in run.json)" in capsys.readouterr().err


def test_run_trains_on_scaled_crops(fine_tune, study_directory, tmp_path, monkeypatch):
    shapes = []

    def record_batch_shape(network, batches, *_):
        shapes.append(batches[0].inputs[0].shape)
        return 0

    monkeypatch.setattr(run, "fit_network", record_batch_shape)
    assert fine_tune(study_directory, "-o", tmp_path, "--crop-scale", "0.7") == 0
    assert shapes == [(2, 3, 64, 96)]
    assert load_network(tmp_path)[0].architecture.size == (96, 128)


def test_run_with_teacher_labels_no_validation_photo(
    fine_tune, study_directory, small_model_directory, tmp_path
):
    options = "--teacher", small_model_directory, "--views", "12"
    assert fine_tune(study_directory, "-o", tmp_path, *options) == 0
    assert load_network(tmp_path)[1][-1]["teacher_labelled"] == {study_directory.name: 8}


def test_run_skips_dataset_labels(
    fine_tune, study_directory, small_model_directory, tmp_path, monkeypatch
):
    (photos := tmp_path / "photos").mkdir()
    Image.fromarray(create_grass_image((120, 160))).save(photos / "grass.png")
    monkeypatch.setattr(run, "fit_network", lambda *_: 0)
    options = "--teacher", small_model_directory, "--photos", photos, "--skip-dataset-labels"
    assert fine_tune(study_directory, "-o", tmp_path / "run", *options) == 0
    assert load_network(tmp_path / "run")[1][-1]["teacher_labelled"] == {"photos": 1}


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--device", "cuda:99"], "cuda:99"),
        (["--views", "5"], "--teacher"),
        (["--teacher-size", "64x64"], "--teacher"),
        (["--online", "--teacher", "fast", "--views", "5"], "remove --views"),
        (["--online", "--crop-scale", "0.8"], "--crop-scale"),
        (["--teacher", "fast", "--skip-dataset-labels"], "--photos"),
        (["--width", "8"], "--from"),
    ],
)
def test_run_rejects_invalid_options(
    fine_tune, study_directory, tmp_path, capsys, options, expected_message
):
    assert fine_tune(study_directory, "-o", tmp_path / "run", *options) == 1
    assert expected_message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()
