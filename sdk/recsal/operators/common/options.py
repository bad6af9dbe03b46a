"""Validation of operator options."""

from collections.abc import Hashable
from numbers import Integral


def check_integer(name: str, value: object) -> None:
    """Raise TypeError unless `value` is a Python or NumPy integer. A bool is not one."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, got {value!r}")


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise ValueError unless `value` is a scalar that equals one of `choices`."""
    if not isinstance(value, Hashable) or value not in choices:
        raise ValueError(f"{name} must be one of {choices}, got {value!r}")
