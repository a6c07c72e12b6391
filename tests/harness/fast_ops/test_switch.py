import os
from unittest import mock

import pytest

from harness import fast_ops
from harness.tensorflow import tf
from mnist_cnn import Classifier


@pytest.fixture
def visible_gpu(monkeypatch):
    devices = {"GPU": [mock.sentinel.gpu]}
    details = {mock.sentinel.gpu: {"device_name": "Tesla T4"}}
    monkeypatch.setattr(tf.config.experimental, "get_visible_devices", devices.get)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", details.get, raising=False)


def test_get_device_name_is_cpu_in_tests():
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "-1"
    assert fast_ops.get_device_name() == "CPU"


def test_get_device_name_ignores_a_hidden_gpu(monkeypatch):
    monkeypatch.setattr(tf.config.experimental, "list_physical_devices", lambda _: [mock.Mock()])
    assert fast_ops.get_device_name() == "CPU"


def test_get_device_name_returns_gpu_model(visible_gpu):
    assert fast_ops.get_device_name() == "Tesla T4"


def test_get_device_name_returns_gpu_without_details(visible_gpu, monkeypatch):
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda _: {})
    assert fast_ops.get_device_name() == "GPU"
    monkeypatch.delattr(tf.config.experimental, "get_device_details")
    assert fast_ops.get_device_name() == "GPU"


def test_enabled_keeps_unoptimized_ops_and_grappler_passes_on_gpu(visible_gpu, session):
    unoptimized = tf.matmul(tf.eye(2), tf.eye(2))
    default_config = fast_ops.session_config()
    with fast_ops.enabled():
        assert fast_ops.faster(unoptimized) is unoptimized
        assert fast_ops.session_config() == default_config


def test_cpu_run_loads_with_unoptimized_ops_on_gpu(classifier, visible_gpu):
    def has_rewrites(network):
        return any("/fast/" in op.name for op in network.session.graph.get_operations())

    assert has_rewrites(classifier)
    with Classifier(classifier.run) as on_gpu:
        assert not has_rewrites(on_gpu)
