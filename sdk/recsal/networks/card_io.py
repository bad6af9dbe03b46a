"""Reading and writing a card: a JSON object with a `format_version`."""

import json
from pathlib import Path

import msgspec

from recsal.errors import ModelError
from recsal.utils.format_version import check_format_version


class _CardHeader(msgspec.Struct):
    format_version: int = msgspec.field(name="format_version")


def read_card[Card](path: Path, card_type: type[Card], max_version: int, kind: str) -> Card:
    """Return the card in `path`. `kind` names the directory's type in a `ModelError`."""
    try:
        fields = json.loads(path.read_bytes())  # unlike msgspec, it accepts a NaN score
        version = msgspec.convert(fields, _CardHeader).format_version
        check_format_version(version, max_version, f"the {kind} {path.parent}")
        return msgspec.convert(fields, card_type)
    except OSError as error:
        raise ModelError(
            f"{path.parent} is not a {kind} directory: {path.name}: {error.strerror}"
        ) from error
    except ValueError as error:
        raise ModelError(f"{path} is damaged: {error}") from error


def write_card(path: Path, card: msgspec.Struct, version: int) -> None:
    fields = msgspec.to_builtins(_CardHeader(version)) | msgspec.to_builtins(card)
    path.write_text(json.dumps(fields, indent=1) + "\n")
