import shutil
from pathlib import Path

import pytest
from PIL import Image

from support.batches import (
    FAST_EDIT,
    list_files,
    read_outputs,
    read_report,
    run_recsal,
    write_mask,
    write_photo,
)


@pytest.fixture
def library():
    for name in ("photos/a.jpg", "photos/a.png", "photos/trip/a.JPG", "photos/.cache/b.jpg"):
        write_photo(name)


def test_batch_output_names_do_not_collide(library):
    assert run_recsal("predict photos -o photos/maps") == 0
    assert list_files("photos/maps") == ["a.jpg.png", "a.png.png", "report.jsonl", "trip/a.JPG.png"]


def test_batch_matches_masks_by_name(library):
    write_mask("masks/A.png", is_empty=True)
    assert run_recsal("reduce photos --mask masks -o out") == 1
    jpeg, png, nested = read_report("out")
    assert jpeg["regions"] == png["regions"] == []
    assert "no single mask" in nested["error"]


def test_batch_expands_globs_and_file_lists(library):
    assert run_recsal("predict photos/**/*.[jJ]* -o globbed") == 0
    assert list_files("globbed") == ["a.jpg.png", "report.jsonl", "trip/a.JPG.png"]
    assert run_recsal("predict photos/a.png photos/trip/a.JPG -o listed") == 0
    assert list_files("listed") == ["a.png.png", "report.jsonl", "trip/a.JPG.png"]


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("reduce photos -o photos", "is the input directory"),
        ("predict photos -o photos --overwrite", "is the input directory"),
        ("reduce *.webp -o out", "no photos"),
        ("reduce photos -o out --quality 0", "quality must be in [1, 100], got 0"),
    ],
)
def test_batch_rejects_invalid_arguments(library, capsys, command, expected_message):
    assert run_recsal(command) == 1
    assert expected_message in capsys.readouterr().err
    assert len(list_files(".")) == 4


def test_batch_ignores_earlier_outputs_but_not_photos_beside_them(capsys):
    write_photo("photos/a.jpg")
    assert run_recsal("predict photos -o photos/maps") == 0
    Path("photos/maps").rename("photos/moved")
    write_photo("photos/moved/new.jpg")
    assert run_recsal("predict photos -o out") == 0
    assert list_files("out") == ["a.jpg.png", "moved/new.jpg.png", "report.jsonl"]
    assert "ignoring 1 outputs" in capsys.readouterr().err


def test_batch_includes_photos_that_were_edited_in_place():
    write_photo("photos/trip/a.png")
    write_mask("mask.png", is_empty=True)
    assert run_recsal("reduce photos/trip --mask mask.png -o photos/trip --overwrite") == 0
    assert run_recsal("predict photos -o out") == 0
    assert list_files("out") == ["report.jsonl", "trip/a.png.png"]


def test_in_place_output_does_not_replace_another_input():
    write_photo("photos/a.gif")
    write_photo("photos/a.gif.jpg", seed=1)
    write_mask("mask.png", is_empty=True)
    originals = read_outputs("photos")
    for _ in range(2):
        assert run_recsal("reduce photos --mask mask.png -o photos --overwrite") == 0
        outputs = read_outputs("photos")
        assert outputs.keys() - originals.keys() == {"a.gif_.jpg"}
        assert originals.items() <= outputs.items()


@pytest.mark.parametrize(
    ("command", "input_path"),
    [
        ("reduce root/in --mask masks -o root --overwrite", "root/in/a.png"),
        ("reduce root/in/*.png --mask masks -o masks --overwrite", "masks/a.png"),
        ("predict root/in/*.png -o links --overwrite", "root/in/a.png"),
    ],
)
def test_batch_rejects_output_that_is_an_input(command, input_path, capsys):
    for name in ("a.png", "in/a.png"):
        write_photo(f"root/in/{name}")
        write_mask(f"masks/{name}", is_empty=True)
    Path("links").mkdir()
    Path("links/a.png.png").symlink_to("../root/in/a.png")
    expected = Path(input_path).read_bytes()
    assert run_recsal(command) == 1
    assert "is an input of this batch" in capsys.readouterr().err
    assert Path(input_path).read_bytes() == expected


def test_in_place_edit_is_applied_once():
    write_photo("photos/a.png")
    shutil.copy("photos/a.png", "original.png")
    Path("photos/link.png").symlink_to("a.png")
    assert run_recsal(f"reduce photos {FAST_EDIT} -o photos --overwrite") == 1
    assert "is also the output of" in read_report("photos")[1]["error"]
    Path("photos/link.png").unlink()
    edited = Path("photos/a.png").read_bytes()
    assert Image.open("photos/a.png").tobytes() != Image.open("original.png").tobytes()
    assert run_recsal(f"reduce photos {FAST_EDIT} -o photos --overwrite") == 0
    assert Path("photos/a.png").read_bytes() == edited
    assert len(read_report("photos")) == 2
