"""Running batch commands on small files, and inspecting their results."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from recsal.apps.cli import main

SHAPE = (48, 64)
BOX = "20,16,36,32"
FAST_EDIT = f"--mask {BOX} --operator recolor"


def run_recsal(command):
    return main(command.split())


def create_pixels(seed=0):
    """Return gray noise with a red square inside `BOX`."""
    pixels = np.random.default_rng(seed).integers(100, 130, (*SHAPE, 1), np.uint8).repeat(3, 2)
    pixels[18:30, 22:34] = 255, 0, 0
    return pixels


def write_photo(name, seed=0, **save_options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(create_pixels(seed)).save(name, **save_options)


def write_mask(name, is_empty=False):
    mask = np.zeros(SHAPE, bool)
    mask[16:32, 20:36] = not is_empty
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(mask).save(name)


def list_files(directory):
    paths = Path(directory).rglob("*")
    return sorted(path.relative_to(directory).as_posix() for path in paths if path.is_file())


def read_outputs(directory):
    """Return the content of every file except the report, by relative path."""
    names = set(list_files(directory)) - {"report.jsonl"}
    return {name: Path(directory, name).read_bytes() for name in names}


def read_report(directory, name="report.jsonl"):
    return [json.loads(line) for line in Path(directory, name).read_text().splitlines()]
