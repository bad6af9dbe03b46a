import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recsal
from recsal.networks.graph_specs import create_prediction_spec
from recsal.networks.model_card import read_model_card, write_model_card
from recsal.networks.model_registry import BUNDLED_MODELS_DIRECTORY

FAST_DIRECTORY = BUNDLED_MODELS_DIRECTORY / "fast"
CARDS = [read_model_card(BUNDLED_MODELS_DIRECTORY / name) for name in ("fast", "accurate")]
SIDES = st.integers(1, 600) | st.integers(1, 50_000)


def test_card_round_trip_preserves_text(tmp_path):
    write_model_card(CARDS[0], tmp_path)
    assert (tmp_path / "card.json").read_text() == (FAST_DIRECTORY / "card.json").read_text()


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"format_version": 2, "size": None}, "later recsal"),
        ({"format_version": 0}, "damaged: format_version must be at least 1, got 0"),
        ({"crop": 0}, r"crop must be an integer in \[1, 4096\], got 0"),
        ({"crop": "192"}, r"Expected `int`, got `str` - at `\$.crop`"),
        ({"size": [320]}, r"\$.size"),
        ({"density": "x"}, "density must be one of"),
        ({"files": []}, r"\$.files"),
    ],
)
def test_invalid_card_error_names_field(tmp_path, changes, expected_message):
    fields = json.loads((FAST_DIRECTORY / "card.json").read_text())
    (tmp_path / "card.json").write_text(json.dumps(fields | changes))
    with pytest.raises(recsal.ModelError, match=expected_message):
        recsal.load_model(tmp_path)


@pytest.mark.parametrize(
    ("photo_shape", "expected"),
    [
        ((3000, 4000), (320, 416)),
        ((10, 20), (256, 512)),
        ((1000, 10_000), (256, 2592)),
        ((16, 4000), (64, 1792)),
    ],
)
def test_input_shape_has_expected_value(photo_shape, expected):
    assert CARDS[0].get_input_shape(photo_shape) == expected


@given(st.sampled_from(CARDS), st.tuples(SIDES, SIDES))
def test_input_shape_is_bounded_and_has_profile(card, photo_shape):
    shape = card.get_input_shape(photo_shape)
    assert shape[0] % card.multiple == shape[1] % card.multiple == 0
    assert math.prod(shape) <= 1.25 * max(math.prod(card.size), math.prod(photo_shape))
    profiles = create_prediction_spec(FAST_DIRECTORY, card).profiles
    assert any(profile.contains({"photos": (1, *shape, 3)}) for profile in profiles)
