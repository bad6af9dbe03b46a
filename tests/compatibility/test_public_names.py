import dataclasses
import inspect
import json
import pkgutil

import pytest

import recsal.apps.cli
import recsal_export.cli

COMMAND_FUNCTIONS = {"recsal": recsal.apps.cli.main, "recsal-export": recsal_export.cli.main}


@pytest.fixture
def snapshot(golden_directory):
    return json.loads((golden_directory / "public_names.json").read_text())


def test_python_names_and_parameters_exist(snapshot):
    for name, expected_parameters in snapshot["python"].items():
        owner_name, _, attribute = name.rpartition(".")
        owner = pkgutil.resolve_name(owner_name)
        fields = dataclasses.fields(owner) if dataclasses.is_dataclass(owner) else ()
        assert hasattr(owner, attribute) or attribute in {field.name for field in fields}, name
        if expected_parameters:
            parameters = inspect.signature(getattr(owner, attribute)).parameters
            assert [x for x in parameters if x in expected_parameters] == expected_parameters, name


def test_commands_and_flags_exist(snapshot, capsys):
    for command, expected_flags in snapshot["commands"].items():
        program, subcommand = command.split()
        with pytest.raises(SystemExit, match="0"):
            COMMAND_FUNCTIONS[program]([subcommand, "--help"])
        assert set(expected_flags) <= set(capsys.readouterr().out.replace(",", " ").split()), (
            command
        )
