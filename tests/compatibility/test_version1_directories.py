import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from safetensors import safe_open

import recsal
from recsal_export.cli import main

pytestmark = pytest.mark.usefixtures("extracted_directory")
TRAINING_ARGUMENTS = ["train", "study", "--from", "start", "--batch-size", "2", "--epochs", "1"]


def list_graph_names(path):
    graph = onnx.load(path, load_external_data=False).graph
    return [[value.name for value in values] for values in (graph.input, graph.output)]


def list_checkpoint_keys(path):
    checkpoint = torch.load(path, weights_only=True)
    return set(checkpoint), set(checkpoint["weights"])


def test_model_directory_predicts_its_stored_density(golden_directory):
    model = recsal.load_model("model", backend="cpu")
    density = recsal.predict(golden_directory / "recipes/photo.png", model=model).density
    np.testing.assert_allclose(density, np.load("density.npy"), rtol=1e-3)


def test_model_directory_edits_a_photo(golden_directory):
    model = recsal.load_model("model", backend="cpu")
    photo = golden_directory / "recipes/photo.png"
    edit = recsal.reduce_distraction(photo, (17, 17, 44, 44), operator="recolor", model=model)
    assert edit.regions[0].operator == "recolor"


def test_bundled_model_keeps_the_stored_keys():
    stored, bundled = Path("model"), Path(recsal.__file__).with_name("models") / "fast"
    stored_card, card = (json.loads((x / "card.json").read_text()) for x in (stored, bundled))
    assert stored_card.keys() <= card.keys()
    assert stored_card["architecture"].keys() <= card["architecture"].keys()
    for name in ("predict.onnx", "pullback.onnx"):
        assert list_graph_names(bundled / name) == list_graph_names(stored / name)


def test_training_run_resumes_from_its_checkpoint():
    run_json, stored_keys = (
        Path("run/run.json").read_text(),
        list_checkpoint_keys("run/checkpoint.pt"),
    )
    assert main([*TRAINING_ARGUMENTS, "-o", "run"]) == 0
    assert torch.load("run/checkpoint.pt", weights_only=True)["step"] == 2
    assert json.loads(Path("run/run.json").read_text()) == json.loads(run_json)
    assert list_checkpoint_keys("run/checkpoint.pt") == stored_keys
    with (
        safe_open("run/weights.safetensors", "pt") as actual,
        safe_open("model/weights.safetensors", "pt") as expected,
    ):
        assert actual.keys() == expected.keys()


def test_generator_directory_edits_a_photo(golden_directory):
    photo, operator = golden_directory / "recipes/gan-photo.png", recsal.operators.Gan("generator")
    (region,) = recsal.reduce_distraction(photo, (12, 12, 60, 60), operator=operator).regions
    assert region.after < region.before
