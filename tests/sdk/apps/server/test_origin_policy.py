import re

import pytest

from .helpers import post_form, start_server


@pytest.fixture(scope="module")
def client():
    with start_server(allowed_hosts=("*.Internal.test",)) as client:
        yield client


@pytest.mark.parametrize(
    ("host", "origin", "expected_status"),
    [
        ("localhost:8000", None, 200),
        ("localhost:8000", "http://localhost:8000", 200),
        ("[::1]:8000", "http://[::1]:8000", 200),
        ("photos.internal.test", "https://photos.internal.test", 200),
        ("localhost:8000", "http://localhost:8001", 403),
        ("localhost:8000", "https://other.test", 403),
        ("localhost:8000", "null", 403),
        ("other.test:8000", "http://other.test:8000", 403),  # DNS rebinding
        ("127.0.0.1.other.test", None, 403),
        ("other.test/.internal.test", None, 403),
    ],
)
def test_policy_checks_host_and_origin(client, photo, host, origin, expected_status):
    headers = {"host": host} | ({"origin": origin} if origin else {})
    response = post_form(client, "predict", headers, photo=photo)
    assert response.status_code == expected_status
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("path", ["/", "/docs", "/metrics"])
def test_policy_covers_pages(client, path):
    policy = client.get(path).headers["content-security-policy"]
    assert "default-src 'self';" in policy and "frame-ancestors 'none'" in policy
    assert client.get(path, headers={"host": "other.test"}).status_code == 403


def test_documentation_page_uses_only_local_files(client):
    paths = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert paths and all(path.startswith("/static") for path in paths)
    assert {client.head(path).status_code for path in paths} == {200}
