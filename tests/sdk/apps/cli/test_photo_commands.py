import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recsal
from support.batches import BOX, read_outputs, read_report, run_recsal, write_mask, write_photo


@pytest.fixture(autouse=True)
def inputs(working_directory):
    write_photo("photo.jpg", quality=95)
    write_mask("mask.png")
    Image.new("L", (20, 48), 255).save("narrow.png")
    Path("truncated.jpg").write_bytes(Path("photo.jpg").read_bytes()[:-400])
    Path("notes.jpg").write_text("not a photo")


@pytest.mark.parametrize(
    ("command", "function"),
    [("reduce", recsal.reduce_distraction), ("emphasize", recsal.draw_attention)],
)
def test_edit_command_matches_library(command, function, capsys):
    assert run_recsal(f"{command} photo.jpg --mask mask.png --operator laplacian -o out.png") == 0
    expected = function("photo.jpg", "mask.png", operator="laplacian")
    assert np.array_equal(Image.open("out.png"), expected.image)
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith(f"{BOX}: laplacian")
    assert line.endswith(f"confidence {expected.regions[0].confidence:.2f}")


@pytest.mark.parametrize(("margin", "expected_box"), [(0, [20, 16, 36, 32]), (3, [17, 13, 39, 35])])
def test_margin_grows_reported_region(margin, expected_box):
    Path("out").mkdir()
    assert (
        run_recsal(f"reduce photo.jpg --mask {BOX} --operator warp --margin {margin} -o out") == 0
    )
    ((region,),) = (record["regions"] for record in read_report("out"))
    assert region["box"] == expected_box
    assert 0 < region["confidence"] <= 1


def test_mask_box_may_start_with_negative_coordinate(capsys):
    assert run_recsal("reduce photo.jpg --mask -5,16,36,32 --operator recolor -o out.jpg") == 0
    assert capsys.readouterr().out.startswith("0,16,36,32: recolor")


def test_predict_writes_map_array_or_overlay():
    for output in ("map.png", "map.npy", "heat.jpg --overlay"):
        assert run_recsal(f"predict photo.jpg -o {output}") == 0
    expected = np.asarray(recsal.predict("photo.jpg"))
    assert np.array_equal(np.load("map.npy"), expected)
    assert np.abs(Image.open("map.png") - 255 * expected).max() < 0.51
    assert Image.open("heat.jpg").mode == "RGB"


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("reduce missing.jpg --mask mask.png -o out.jpg", "No such file"),
        ("reduce truncated.jpg --mask mask.png -o out.jpg", "damaged"),
        ("predict truncated.jpg -o out.jpg", "damaged"),
        ("predict notes.jpg -o out.jpg", "not a JPEG"),
        ("predict photo.jpg -o out.jpg --max-pixels 1000", "more than"),
        ("predict photo.jpg -o out.jpg --model missing", "not a model"),
        ("reduce photo.jpg --mask narrow.png -o out.jpg", "aspect ratio"),
        ("reduce photo.jpg --mask missing.png -o out.jpg", "cannot read mask"),
        ("reduce photo.jpg --mask 0,0,64,48 -o out.jpg", "no surroundings"),
        ("reduce photo.jpg --mask mask.png -o out.xyz", "format"),
        ("reduce photo.jpg --mask mask.png -o missing/out.jpg", "cannot write"),
        ("reduce photo.jpg --mask mask.png -o photo.jpg", "--overwrite"),
        ("reduce photo.jpg --mask mask.png -o out.jpg --strength 3", "strength"),
    ],
)
def test_failure_prints_one_line_and_writes_no_file(command, expected_message, capfd):
    expected_files = read_outputs(".")
    assert run_recsal(command) == 1
    (line,) = capfd.readouterr().err.splitlines()
    assert expected_message in line
    assert read_outputs(".") == expected_files


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--margin wide", "--margin: expected auto or an integer >= 0, got 'wide'"),
        ("--threads 0", "--threads: expected a positive integer, got '0'"),
    ],
)
def test_usage_error_names_argument_and_value(arguments, expected_message, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_recsal(f"reduce photo.jpg -o out.jpg {arguments}")
    assert expected_message in capsys.readouterr().err


def test_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.delitem(sys.modules, "recsal.apps.batch.ray_executor", raising=False)
    assert run_recsal("predict photo.jpg -o out --ray auto") == 1
    assert "install recsal[ray]" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "predict photo.jpg -o photo.jpg",
        "find photo.jpg -o photo.jpg",
        "reduce photo.jpg --mask mask.png -o mask.png",
    ],
)
def test_output_never_replaces_input_of_another_kind(command, capsys):
    path = Path(command.split()[-1])
    original = path.read_bytes()
    assert run_recsal(f"{command} --overwrite") == 1
    assert "is an input" in capsys.readouterr().err and path.read_bytes() == original


def test_edit_in_place_rejects_multi_page_file(capsys):
    page, path = Image.open("photo.jpg"), Path("pages.tif")
    page.save(path, save_all=True, append_images=[page])
    original = path.read_bytes()
    assert run_recsal(f"reduce {path} --mask {BOX} --operator warp -o {path} --overwrite") == 1
    assert "would delete" in capsys.readouterr().err and path.read_bytes() == original
