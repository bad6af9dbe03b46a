import pytest

from .helpers import EditGate, create_test_photo, encode_file, start_server


@pytest.fixture(scope="module")
def client():
    with start_server() as client:
        yield client


@pytest.fixture(scope="session")
def photo():
    return encode_file(create_test_photo())


@pytest.fixture
def edit_gate(monkeypatch):
    yield (gate := EditGate(monkeypatch))
    gate.release.set()
