"""No test here downloads pretrained weights: new networks are initialized randomly."""

import numpy as np
import pytest
from PIL import Image

from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY
from recsal_export.cli import main
from recsal_export.modeling.weights import load_network, save_network
from support.images import create_grass_image, draw_distractor


@pytest.fixture(scope="session")
def study_directory(tmp_path_factory):
    """A dataset whose fixations are in the top left corner, away from each photo's distractor."""
    directory = tmp_path_factory.mktemp("study")
    rng = np.random.default_rng(0)
    rows = ["photo,observer,x,y"]
    for index in range(10):
        photo = np.roll(create_grass_image((120, 160)), 9 * index, 1)
        draw_distractor(photo, (int(rng.integers(90, 140)), int(rng.integers(60, 100))), 10)
        Image.fromarray(photo).save(directory / f"{index}.png")
        points = rng.normal(32, 6, (15, 2))
        rows += [f"{index}.png,{n % 3},{x},{y}" for n, (x, y) in enumerate(points)]
    (directory / "fixations.csv").write_text("\n".join(rows))
    (directory / "val.txt").write_text("8.png\n9.png")
    return directory


@pytest.fixture(scope="session")
def small_model_directory(tmp_path_factory):
    """The weights of `fast`, with a ninth of its training input area."""
    directory = tmp_path_factory.mktemp("small_model")
    network, history = load_network(BUNDLED_MODELS_DIRECTORY / "fast", size=(96, 128))
    save_network(network, directory, history)
    return directory


@pytest.fixture(scope="session")
def fine_tune(small_model_directory):
    """A function that runs `recsal-export train` for one epoch and returns its exit status."""

    def run_command(*arguments):
        defaults = ["--from", small_model_directory, "--batch-size", "2", "--epochs", "1"]
        return main(["train", *map(str, [*arguments[:1], *defaults, *arguments[1:]])])

    return run_command
