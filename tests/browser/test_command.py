"""The `explore` commands, as processes, and their choice of port."""

import signal
import socket
import subprocess
import sys

import pytest

from dcgan.explore import create_app
from tests.browser.conftest import BackgroundServer
from tests.support import ROOT


@pytest.mark.parametrize(
    ("package", "model"), [("mnist_cnn", "classifier"), ("dcgan", "generator")]
)
def test_explore_serves_page_until_interrupted(browser, request, package, model):
    run_directory = request.getfixturevalue(model).run.path
    flags = ["--no-browser", "--run", run_directory, "--port", "0"]
    command = [sys.executable, "-m", package, "explore", *flags]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            browser.open_page(process.stdout.readline().split()[1])
        finally:
            process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=20)
    assert str(run_directory) in browser.find("#run").text
    assert (process.returncode, "Traceback" in stderr, "GET /" in stderr) == (0, False, False)


def test_default_port_keeps_saved_url_valid_after_restart(browser, generator):
    app = create_app(generator)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        app.config["DEFAULT_PORT"] = probe.getsockname()[1]
    with BackgroundServer(app, port=None) as server:
        saved_url = f"{server.url}?cell=34"
    with BackgroundServer(app, port=None):
        assert browser.open_page(saved_url).find("#source-class").text == "3"
