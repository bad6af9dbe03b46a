"""Requests generated from the OpenAPI document never cause a server error."""

import os
from collections import Counter

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

import recsal

from .helpers import create_test_photo, encode_file

EXAMPLE_COUNT = int(os.environ.get("RECSAL_SCHEMA_EXAMPLES", "12"))  # for each endpoint
ENDPOINTS = ["predict", "select", "find", "crop", "reduce", "emphasize", "apply", "preview"]
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(client):
    return schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))


@pytest.fixture(scope="module")
def valid_values():
    """Valid values by field name: files, and then values that must agree with the files.

    Generated files never get past the decoder, so each case is sent again with each group.
    """
    pixels = create_test_photo()[96:144, 40:104]
    photo, mask = encode_file(pixels), encode_file(pixels[..., 0] > 200)
    recipe = recsal.reduce_distraction(photo, mask).recipe.to_bytes()
    files = {"mask": mask, "keep": encode_file(pixels[..., 0] < 45)}
    files |= {"recipe": recipe, "previous_recipe": recipe}
    values = {"box": "14,8,46,40", "keep_box": "0,0,9,9", "point": "30,30", "exclude": "2,2"}
    values |= {"previous_strength": 0.5}
    return [
        {"photo": photo} | {name: [value] for name, value in group.items()}
        for group in (files, values)
    ]


def test_schema_lists_tested_endpoints(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths) == {"/health", "/metrics", *(f"/v1/{name}" for name in ENDPOINTS)}


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_generated_requests_get_documented_responses(schema, valid_values, endpoint):
    operation, statuses = schema[f"/v1/{endpoint}"]["POST"], []

    @seed(0)
    @settings(
        max_examples=EXAMPLE_COUNT,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of(operation.as_strategy(mode) for mode in GenerationMode))
    def send_request(case):
        statuses.append(case.call_and_validate(checks=CHECKS).status_code)
        for group in valid_values if isinstance(case.body, dict) else ():
            case.body |= {name: group[name] for name in case.body.keys() & group}
            statuses.append(case.call_and_validate(checks=CHECKS).status_code)

    send_request()
    print(endpoint, Counter(statuses))
