"""Small models that stand for a student's edits, whatever the model files hold today."""

from functools import partial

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
        h = after(tf.matmul(x, model.weight_variable([784, width])))
    h = norm(h, train) if norm else h
    with tf.name_scope("last"):
        h = model.dropout(h, keep_prob, dropout_seed)
        return tf.matmul(h, model.weight_variable([width, classes])) + model.bias_variable(
            [classes]
        ), keep_prob


def generator(z, y, train=True, name="g_first", width=784, heeds_train=True, activation=tf.sigmoid):
    h = ops.fully_connected(tf.concat([z, y], 1), width, name)
    h = ops.batch_norm_layer(h, train or not heeds_train, "g_bn")
    return tf.reshape(activation(h), [-1, 28, 28, 1])


def discriminator(image, y, reuse=False, name="d_first", leak=0.2):
    with tf.variable_scope(tf.get_variable_scope(), reuse=reuse):
        h = ops.fully_connected(tf.concat([tf.reshape(image, [-1, 784]), y], 1), 8, name)
        logit = ops.fully_connected(ops.lrelu(h, leak), 1, "d_last")
    return tf.sigmoid(logit), logit


def patch_models(monkeypatch, **edits):
    """Substitutes these models for the posts'. `deepnn={"width": 9}` edits one."""
    for function, users in [
        (deepnn, "train_cnn mnist_cnn.signature"),
        (generator, "train_dcgan dcgan.signature dcgan.ema dcgan.model"),
        (discriminator, "train_dcgan dcgan.signature"),
    ]:
        edited = partial(function, **edits.get(function.__name__, {}))
        for module in users.split():
            monkeypatch.setattr(f"{module}.{function.__name__}", edited)
