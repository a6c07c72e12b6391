"""The error bar of both pages, when a request fails while the page loads."""

import importlib

import pytest
from flask import Response


@pytest.fixture(scope="module", params=[("mnist_cnn", "classifier"), ("dcgan", "generator")])
def app(request):
    package, model = request.param
    return importlib.import_module(f"{package}.explore").create_app(request.getfixturevalue(model))


def raise_memory_error():
    raise MemoryError("cannot allocate the array")


def test_exception_in_first_request_is_shown_with_its_cause(page, app, monkeypatch):
    monkeypatch.setitem(app.view_functions, "get_run", raise_memory_error)
    page.refresh()
    expected = "/run failed: MemoryError: cannot allocate the array"
    assert page.wait_until(lambda: page.find("#error").text == expected)
    assert page.is_in_viewport("#error")


def test_first_request_is_retried_after_incomplete_response(page, app, monkeypatch):
    with monkeypatch.context() as patches:
        patches.setitem(app.view_functions, "get_run", lambda: Response('{"name": '))
        page.refresh()
        assert page.wait_until(lambda: "does not respond" in page.find("#error").text)
    page.wait_until_current()
    assert page.find("#error").text == ""
