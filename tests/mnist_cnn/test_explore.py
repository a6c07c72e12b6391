import numpy as np
import pytest

import mnist_cnn
import ops
import train_cnn
from harness.tensorflow import tf
from harness.web.server import MAX_UPLOAD_BYTES
from harness.web.views import encode_data_url
from mnist_cnn import model
from mnist_cnn.explore import create_app
from tests.harness.compat.legacy_runs import rebuild_run
from tests.support import decode_data_url, read_grayscale_png


@pytest.fixture(scope="module")
def client(classifier):
    return create_app(classifier).test_client()


def test_read_and_inspect_return_characters_and_layers(client, mnist):
    pixels = 255 - np.hstack(mnist.test.images[:2]).repeat(4, 0).repeat(4, 1)
    image_file = decode_data_url(encode_data_url(pixels)).read()
    seven, two = client.post("/read", data=image_file).json["characters"]
    assert (seven["label"], two["label"]) == ("7", "2")
    assert seven["box"][2] < 112 < two["box"][0]

    response = client.post("/inspect", data=decode_data_url(two["image"]).read()).json
    assert np.argmax(response["probabilities"]) == 2
    conv1 = response["layers"][1]
    assert (conv1["name"], conv1["shape"]) == ("conv1", [28, 28, 32])
    assert read_grayscale_png(decode_data_url(conv1["image"])).shape == (4 * 29 - 1, 8 * 29 - 1)


def test_read_returns_boxes_and_size_in_pixels_of_large_file(client):
    pixels = np.full((1000, 2800), 255, np.uint8)
    pixels[300:700, 2000:2040] = 0
    response = client.post("/read", data=decode_data_url(encode_data_url(pixels)).read()).json
    assert (response["width"], response["height"]) == (2800, 1000)
    np.testing.assert_allclose(response["characters"][0]["box"], [2000, 300, 2040, 700], atol=20)


def test_example_is_read_as_three_characters(client):
    example = decode_data_url(client.get("/run").json["example"]).read()
    response = client.post("/read", data=example).json
    assert (len(response["characters"]), response["rejected_boxes"]) == (3, [])


@pytest.mark.parametrize(
    ("size", "cause"), [(9, "as an image"), (MAX_UPLOAD_BYTES + 1, "over the limit")]
)
def test_read_rejects_invalid_upload(client, size, cause):
    assert cause in client.post("/read", data=bytes(size)).json["error"]


def build_edited_model(x, *, classes, keep_prob, train=True, dropout_seed=None, **_):
    with tf.name_scope("image"):
        h = tf.reshape(x, [-1, 28, 28, 1])
    with tf.name_scope("block"):
        h = model.max_pool_2x2(model.conv2d(h, model.weight_variable([3, 3, 1, 2])))
    h = tf.nn.relu(ops.batch_norm_layer(h, train, "norm"))
    with tf.name_scope("dropout_a"):
        h = model.dropout(h, keep_prob, dropout_seed)
    with tf.name_scope("flatten"):
        h = tf.reshape(h, [-1, 392])
    with tf.name_scope("output"):
        return tf.matmul(h, model.weight_variable([392, classes])), keep_prob


def list_layer_shapes(classifier):
    image_file = decode_data_url(encode_data_url(np.eye(28, dtype=np.uint8))).read()
    client = create_app(classifier).test_client()
    response = client.post("/inspect", data=image_file).json
    return [(layer["name"], layer["shape"]) for layer in response["layers"]]


def test_inspect_lists_every_scope_of_edited_model(monkeypatch, small_set, tmp_path):
    monkeypatch.setattr("train_cnn.deepnn", build_edited_model)
    assert list_layer_shapes(train_cnn.train(data=small_set, steps=1, out=tmp_path)) == [
        ("image", [28, 28, 1]),
        ("block", [28, 28, 2]),
        ("block/MaxPool", [14, 14, 2]),
        ("norm", [14, 14, 2]),
        ("dropout_a", [14, 14, 2]),
        ("flatten", [392]),
        ("output", [10]),
    ]


@pytest.mark.parametrize("name", ["1-cnn-tuned", "4-cnn-tuned"])
def test_inspect_lists_every_layer_of_legacy_run(tmp_path, name):
    layers = list_layer_shapes(mnist_cnn.load(rebuild_run(name, tmp_path, finished=True)))
    assert " ".join(dict(layers)) == "reshape conv1 pool1 conv2 pool2 fc1 dropout1 fc2"
