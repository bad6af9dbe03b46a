import shlex
import subprocess
from pathlib import Path

import recsal
from recsal_export.cli import main
from recsal_export.cli.parser import ENCODERS
from recsal_export.modeling.encoders import TIMM_CHECKPOINTS

FINE_TUNING_SCRIPT = Path(__file__).parents[2] / "examples/fine_tune.sh"


def list_script_commands(*arguments):
    """Return the `recsal-export` arguments that the script passes, so they can run in-process."""
    program = 'recsal-export() { printf "%q " "$@"; echo; }; source "$0"'
    output = subprocess.check_output(
        ["bash", "-c", program, FINE_TUNING_SCRIPT, *arguments], text=True
    )
    return map(shlex.split, output.splitlines())


def test_fine_tuning_script_learns_a_study_and_exports_a_model(
    study_directory, small_model_directory, tmp_path, capsys
):
    options = (
        "--from",
        small_model_directory,
        "--batch-size",
        "2",
        "--epochs",
        "35",
        "--learning-rate",
        "5e-3",
    )
    for arguments in list_script_commands(study_directory, tmp_path, *options):
        assert main(arguments) == 0
    output_lines = capsys.readouterr().out.splitlines()
    card = recsal.load_model(tmp_path).card
    assert card.scores[study_directory.name]["CC"] > 0.4
    assert card.training[:-1] == recsal.load_model().card.training
    assert card.training[-1]["fixations"] == {study_directory.name: 8}
    header, _, before, _, _, after = (line.split("|") for line in output_lines[-6:])
    assert float(before[header.index(" CC ")]) < 0.2 < float(after[header.index(" CC ")])


def test_parser_offers_every_encoder():
    assert tuple(TIMM_CHECKPOINTS) == ENCODERS
