import shutil

import pytest

import recsal
from recsal.networks.model_registry import SEGMENTERS
from support.images import DISTRACTOR_BOX


def test_unbuilt_segmenter_error_names_command(tmp_path):
    with pytest.raises(recsal.ModelError, match="recsal-export sam2 -o"):
        recsal.load_model(segmenter="accurate", cache_dir=tmp_path)


def test_load_model_rejects_invalid_segmenter(tmp_path):
    with pytest.raises(recsal.ModelError, match="not a segmenter directory"):
        recsal.load_model(segmenter=tmp_path)
    with pytest.raises(TypeError, match="segmenter must be"):
        recsal.load_model(segmenter=None)


def test_damaged_segmenter_fails_selection_but_not_prediction(photo_and_mask, tmp_path):
    directory = shutil.copytree(SEGMENTERS.fast_directory, tmp_path / "segmenter")
    (directory / "weights.safetensors").write_bytes(bytes(100))
    model = recsal.load_model(segmenter=directory, backend="cpu")
    assert recsal.predict(photo_and_mask[0], model=model).density.sum() == pytest.approx(
        1, abs=1e-3
    )
    with pytest.raises(recsal.ModelError, match=r"weights\.safetensors"):
        recsal.select(photo_and_mask[0], DISTRACTOR_BOX, model=model)


def test_torch_backend_matches_cpu(photo_and_mask):
    models = recsal.load_model(backend="torch", device="cpu"), None
    actual, expected = (
        recsal.select(photo_and_mask[0], (95, 180), model=model) for model in models
    )
    assert (actual ^ expected).sum() <= 0.01 * expected.sum()
