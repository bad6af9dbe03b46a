import pytest

from recsal.apps.cli import main
from recsal.apps.options import STUDIO_OPTIONS, ServerOptions
from recsal.apps.server import command


@pytest.fixture
def started_servers(monkeypatch):
    """The options and the socket address of each server that would have run."""
    servers = []

    def record_server(server, sockets):
        servers.append((server.config.app.state.service.options, sockets[0].getsockname()))

    monkeypatch.setattr(command.uvicorn.Server, "run", record_server)
    return servers


def test_serve_passes_flags(started_servers, capsys):
    flags = "--port 0 --allow-host a.test --max-upload-bytes 5 --max-pixels 6 --max-requests 7"
    assert main(["serve", *flags.split()]) == 0
    ((options, (address, port)),) = started_servers
    assert options == ServerOptions("127.0.0.1", 0, ("a.test",), 5, 6, 7)
    assert address == "127.0.0.1" and f"http://127.0.0.1:{port}" in capsys.readouterr().out


def test_studio_skips_port_in_use(started_servers, monkeypatch, capsys):
    with command.create_listener("127.0.0.1", 0) as listener:
        used_port = listener.getsockname()[1]
        monkeypatch.setattr(command, "AUTOMATIC_PORTS", [used_port, 0])
        assert main(["studio"]) == 0
        assert main(["studio", "--port", str(used_port)]) == 1
    ((options, (address, port)),) = started_servers
    assert options == STUDIO_OPTIONS and address == "127.0.0.1" and port != used_port
    assert f"port={used_port}: Address already in use" in capsys.readouterr().err


def test_serve_rejects_invalid_port(capsys):
    assert main(["serve", "--port", "70000"]) == 1
    assert "port must be in [0, 65535], got 70000" in capsys.readouterr().err
