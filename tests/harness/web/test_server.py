import socket

import pytest

from harness.web import server
from mnist_cnn.__main__ import main
from tests.support import ROOT, capture_error


@pytest.fixture
def client():
    return server.create_app(ROOT / "dcgan/explore/page", {}, default_port=0).test_client()


def test_app_serves_only_page_and_shared_files(client):
    statuses = {"/": 200, "/page/page.js": 200, "/shared/shared.css": 200}
    statuses.update({"/page/..%2Fmodel.py": 404, "/shared/../server.py": 404, "/README.md": 404})
    assert {path: client.get(path).status_code for path in statuses} == statuses


@pytest.mark.parametrize(
    "header",
    [
        ("Host", "elsewhere.example"),
        ("Origin", "http://elsewhere.example"),
        ("Origin", "http://localhost:81"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
    ],
)
def test_app_rejects_other_host_or_origin(client, header):
    response = client.get("/page/page.js", headers=[header])
    assert response.status_code == 403 and "Open " in response.json["error"]


def test_app_accepts_forwarded_port(client):
    headers = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}
    assert client.get("/page/page.js", headers=headers).status_code == 200


def test_server_skips_hostname_lookup(monkeypatch, client):
    monkeypatch.delattr(socket, "getfqdn")
    with server.LoopbackServer(server.HOST, 0, client.application) as http_server:
        assert http_server.port > 0


def test_serve_app_reports_port_in_use(capsys, classifier):
    with socket.socket() as listener:
        listener.bind((server.HOST, 0))
        listener.listen()
        port = listener.getsockname()[1]
        error = capture_error(capsys, main, "explore", "--run", classifier.run.path, "--port", port)
    assert f"cannot use port {port}" in error


def test_create_server_falls_back_if_default_port_is_in_use(capsys, client):
    with server.create_server(client.application, 0) as first:
        client.application.config["DEFAULT_PORT"] = first.port
        with server.create_server(client.application, None) as second:
            assert second.port not in (0, first.port)
    assert f"Port {first.port} is in use" in capsys.readouterr().err


def test_explore_passes_no_port_by_default(monkeypatch, classifier):
    ports = []
    monkeypatch.setattr(server, "serve_app", lambda app, port, open_browser: ports.append(port))
    main(["explore", "--run", str(classifier.run.path)])
    assert ports == [None]
