import json

import numpy as np
import pytest
from PIL import Image

from recsal.apps.cli import main
from recsal.photo.listing import PhotoIndex
from support.images import DISTRACTOR_BOX


@pytest.fixture
def photo_path(photo_and_mask, tmp_path):
    path = tmp_path / "photos" / "trip" / "a.png"
    path.parent.mkdir(parents=True)
    Image.fromarray(photo_and_mask[0]).save(path)
    return path


def test_find_prints_boxes_and_writes_mask(photo_and_mask, photo_path, tmp_path, capsys):
    mask_path = tmp_path / "mask.png"
    assert main(["find", str(photo_path), "--top", "1", "--json", "-o", str(mask_path)]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert row["box"] == pytest.approx(DISTRACTOR_BOX, abs=5)
    assert row["label"] == "object" and 0 < row["share"] < 1 and 0 < row["confidence"] <= 1
    assert (
        (np.asarray(Image.open(mask_path)) > 0) ^ photo_and_mask[1]
    ).sum() < 0.3 * photo_and_mask[1].sum()


def test_find_processes_directory_despite_damaged_photo(photo_path, tmp_path, capsys):
    directory, output_directory = tmp_path / "photos", tmp_path / "photos" / "masks"
    (directory / "damaged.jpg").write_bytes(b"not a photo")
    assert main(["find", str(directory), "--json", "-o", str(output_directory)]) == 1
    output = capsys.readouterr()
    (record,) = map(json.loads, output.out.splitlines())
    assert record["photo"] == str(photo_path) and record["regions"]
    assert "damaged.jpg" in output.err and "1 of 2 photos failed" in output.err
    mask_path = PhotoIndex(output_directory).find_by_relative_path("trip/a.png")
    assert np.asarray(Image.open(mask_path)).any()

    assert main(["find", str(directory), "-o", str(output_directory)]) == 1
    errors = capsys.readouterr().err
    assert "--overwrite" in errors and "2 of 2 photos failed" in errors


def test_find_rejects_input_directory_as_output(photo_path, capsys):
    directory = str(photo_path.parent)
    assert main(["find", directory, "-o", directory, "--overwrite"]) == 1
    assert "is the input directory" in capsys.readouterr().err
