"""The version check that the stored formats share."""

from recsal.errors import ModelError


def check_format_version(version: int, latest_version: int, description: str) -> None:
    """Check that this release can read the file that `description` names.

    Raises:
        ModelError: `version` is above `latest_version`.
        ValueError: `version` is below 1, so the file is corrupt.
    """
    if version > latest_version:
        raise ModelError(
            f"{description} needs a later recsal: its format_version is {version}, "
            f"expected at most {latest_version}"
        )
    if version < 1:
        raise ValueError(f"format_version must be at least 1, got {version}")
