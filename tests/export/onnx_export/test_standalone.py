"""The web test installs onnxruntime-web with npm."""

import json
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
from skimage import data

import recsal
from recsal.backends.graph import compute_max_relative_error
from recsal_export.cli import main

WEB_EXAMPLE_DIRECTORY = Path(__file__).parents[3] / "examples" / "web"
WEB_SCRIPT = """
import { readFileSync } from "node:fs";
import { getInputSize, loadModel, predict } from "./saliency.js";

const [path, photoSize, size, multiple] = JSON.parse(process.argv[1]);
const image = { data: readFileSync(0), ...getInputSize(photoSize, size, multiple) };
const outputs = Object.entries(await predict(await loadModel(readFileSync(path)), image));
console.log(JSON.stringify(outputs.map(([name, { dims, data }]) => [name, dims, [...data]])));
"""


@pytest.fixture(scope="module")
def standalone_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("standalone") / "fast.onnx"
    assert main(["onnx", "fast", "--standalone", "-o", str(path)]) == 0
    assert list(path.parent.iterdir()) == [path]
    return path


def resize_to_input(photo):
    shape = recsal.load_model(backend="cpu").card.get_input_shape(photo.shape[:2])
    return cv2.resize(photo, shape[::-1], interpolation=cv2.INTER_AREA)


def assert_outputs_match(outputs, saliency):
    expected = {"density": saliency.density, **saliency.maps, "ranked": np.array(saliency.ranked)}
    assert outputs.keys() == expected.keys()
    for name, values in expected.items():
        assert outputs[name].shape == values.shape
        assert compute_max_relative_error([outputs[name]], [values]) < 1e-3, name


def test_standalone_graph_matches_predict_in_batch(standalone_path):
    session = onnxruntime.InferenceSession(standalone_path.read_bytes())
    photo = resize_to_input(data.astronaut()[:, :384])
    batches = session.run(None, {"photos": np.stack([photo[::-1], photo])})
    outputs = {
        output.name: batch[1] for output, batch in zip(session.get_outputs(), batches, strict=True)
    }
    assert_outputs_match(outputs, recsal.predict(photo))


def test_standalone_graph_matches_predict_in_onnxruntime_web(standalone_path, tmp_path):
    for name in ("package.json", "saliency.js"):
        shutil.copy(WEB_EXAMPLE_DIRECTORY / name, tmp_path)
    npm_options = "--prefer-offline", "--ignore-scripts", "--no-audit"
    subprocess.run(["npm", "install", *npm_options], cwd=tmp_path, check=True)
    metadata = onnxruntime.InferenceSession(standalone_path).get_modelmeta().custom_metadata_map
    height, width = (original := data.coffee()).shape[:2]
    photo, photo_size = resize_to_input(original), {"width": width, "height": height}
    arguments = [str(standalone_path), photo_size, metadata["size"], metadata["multiple"]]
    stdout = subprocess.check_output(
        ["node", "--input-type=module", "--eval", WEB_SCRIPT, json.dumps(arguments)],
        input=cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA).tobytes(),
        cwd=tmp_path,
    )
    outputs = {name: np.reshape(values, shape)[0] for name, shape, values in json.loads(stdout)}
    assert_outputs_match(outputs, recsal.predict(photo))


def test_standalone_export_keeps_existing_file(standalone_path, capsys):
    assert main(["onnx", "fast", "--standalone", "-o", str(standalone_path)]) == 1
    assert "pass --overwrite" in capsys.readouterr().err
