import numpy as np
import pytest

from dcgan.__main__ import main
from dcgan.explore import create_app
from tests.support import capture_output, decode_data_url, read_grayscale_png


@pytest.fixture(scope="module")
def client(generator):
    return create_app(generator).test_client()


def fetch_image(client, path):
    return read_grayscale_png(decode_data_url(client.get(path).json["image"])).astype(int)


def test_sample_starts_at_cell_and_follows_parameters(client):
    start = fetch_image(client, "/sample?seed=2&cell=31")
    np.testing.assert_allclose(
        start[::10, ::10], fetch_image(client, "/grid?seed=2")[84:112, 28:56], atol=1
    )
    for query in ("dx=3", "dy=3", "towards=7&blend=1"):
        assert np.abs(fetch_image(client, f"/sample?seed=2&cell=31&{query}") - start).max() > 20


def test_training_route_serves_only_saved_grids(client, generator):
    assert client.get("/run").json["steps"] == [0, 50, 100, 150]
    last = fetch_image(client, "/training?step=150")
    np.testing.assert_array_equal(last, read_grayscale_png(generator.run.path / "samples.png"))
    assert client.get("/training?step=7").status_code == 404


def test_grid_matches_sample_command(capsys, client, generator, tmp_path):
    capture_output(
        capsys,
        main,
        "sample",
        "--run",
        generator.run.path,
        "--seed",
        5,
        "--out",
        tmp_path / "a.png",
    )
    np.testing.assert_allclose(
        fetch_image(client, "/grid?seed=5"), read_grayscale_png(tmp_path / "a.png"), atol=1
    )


@pytest.mark.parametrize("query", ["cell=100", "blend=nan", "towards=-1", "page=1", "seed=x"])
def test_sample_rejects_invalid_parameter(client, query):
    assert client.get(f"/sample?{query}").status_code == 400
