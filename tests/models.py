"""Small models that stand for a student's edits, whatever the model files hold today."""

from functools import partial

import numpy as np

import ops
from harness.tensorflow import tf
from mnist_cnn import model


def deepnn(
    x,
    *,
    classes,
    keep_prob,
    dropout_seed=None,
    width=32,
    after=tf.nn.relu,
    norm=None,
    train=True,
    **_,
):
    with tf.name_scope("hidden"):
        h = after(tf.matmul(x, model.weight_variable([int(x.shape[1]), width])))
    h = norm(h, train) if norm else h
    with tf.name_scope("last"):
        h = model.dropout(h, keep_prob, dropout_seed)
        return tf.matmul(h, model.weight_variable([width, classes])) + model.bias_variable(
            [classes]
        ), keep_prob


def generator(
    z,
    y,
    train=True,
    image_shape=(28, 28, 1),
    name="g_first",
    copies=1,
    uses_train=True,
    activation=tf.sigmoid,
):
    h = ops.fully_connected(tf.concat([z, y], 1), copies * np.prod(image_shape), name)
    h = ops.batch_norm_layer(h, train or not uses_train, "g_bn")
    return tf.reshape(activation(h), [-1, *image_shape])


def discriminator(image, y, reuse=False, name="d_first", leak=0.2, **_):
    with tf.variable_scope(tf.get_variable_scope(), reuse=reuse):
        pixels = tf.reshape(image, [-1, image.shape[1:].num_elements()])
        h = ops.fully_connected(tf.concat([pixels, y], 1), 8, name)
        logit = ops.fully_connected(ops.lrelu(h, leak), 1, "d_result_withouts_sigmoid")
    return tf.sigmoid(logit), logit


def patch_models(monkeypatch, **edits):
    """Substitutes these models for the posts'. `deepnn={"width": 9}` edits one."""
    for name in ["train_cnn.deepnn", "train_dcgan.generator", "train_dcgan.discriminator"]:
        function_name = name.partition(".")[2]
        monkeypatch.setattr(name, partial(globals()[function_name], **edits.get(function_name, {})))
