"""Each rewrite against TensorFlow's own op, for outputs and gradients, on arbitrary shapes."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dcgan.model import discriminator, generator
from harness import fast_ops
from harness.fast_ops import faster, session_config
from harness.tensorflow import tf
from mnist_cnn.model import deepnn, max_pool_2x2
from ops import conv_cond_concat
from tests.support import sample_normal

few_examples = settings(max_examples=12)
sizes = st.integers(1, 9)
kernel_sizes = st.integers(1, 6)
counts = st.integers(1, 4)


def compute_max_error(fast, unoptimized):
    assert [a.shape for a in fast] == [b.shape for b in unoptimized]
    return np.max(
        [np.abs(a - b).max() / max(1, np.abs(b).max()) for a, b in zip(fast, unoptimized)]
    )


def assert_matches_unoptimized(layer, *arrays):
    """`layer(*tensors)` is the same with and without rewrites, at an unknown batch size."""
    with fast_ops.enabled(), tf.Graph().as_default(), tf.Session(
        config=session_config()
    ) as session:
        x = tf.placeholder_with_default(arrays[0], [None, *arrays[0].shape[1:]])
        inputs = [x] + [tf.placeholder_with_default(array, array.shape) for array in arrays[1:]]
        outputs = [layer(*inputs)]
        with fast_ops.enabled(False):
            outputs.append(layer(*inputs))
        assert outputs[0].shape.as_list()[1:] == outputs[1].shape.as_list()[1:]
        dy = tf.random.stateless_normal(tf.shape(outputs[1]), [1, 2])
        results = session.run([[y, *tf.gradients(y, inputs, dy)] for y in outputs])
        assert compute_max_error(*results) < 2e-5


def conv2d(x, w, strides):
    return faster(tf.nn.conv2d(x, w, strides, "SAME"))


def conv2d_transpose(x, w, size, strides):
    image = [*size, w.shape.as_list()[2]]
    y = tf.nn.conv2d_transpose(x, w, [tf.shape(x)[0], *image], strides)
    y.set_shape([None, *image])
    return faster(y)


def concat_labels(x, y):
    return conv_cond_concat(x, tf.reshape(y, [-1, 1, 1, y.shape[1]]))


@few_examples
@given(counts, sizes, sizes)
def test_matmul_matches_unoptimized(n, inner, outer):
    assert_matches_unoptimized(
        lambda x, w: faster(tf.matmul(x, w)), sample_normal(n, inner), sample_normal(inner, outer)
    )


@few_examples
@given(counts, sizes, sizes, kernel_sizes, kernel_sizes)
@example(2, 14, 14, 5, 5)
def test_conv2d_matches_unoptimized(n, height, width, k_h, k_w):
    x = sample_normal(n, height, width, 33)
    w = sample_normal(k_h, k_w, 33, 3)
    assert_matches_unoptimized(lambda x, w: conv2d(x, w, [1, 1, 1, 1]), x, w)


@few_examples
@given(counts, sizes, sizes, kernel_sizes, st.integers(1, 3), st.booleans())
@example(2, 7, 7, 5, 2, False)
@example(2, 16, 16, 5, 2, False)
@example(1, 3, 4, 4, 3, False)
@example(1, 3, 2, 2, 2, False)
def test_conv2d_transpose_matches_unoptimized(n, height, width, kernel_size, stride, odd):
    size = (height * stride - (odd and stride > 1), width * stride)
    x = sample_normal(n, height, width, 3)
    w = sample_normal(kernel_size, kernel_size, 33, 3)
    assert_matches_unoptimized(
        lambda x, w: conv2d_transpose(x, w, size, [1, stride, stride, 1]), x, w
    )


def test_filter_gradients_have_no_dilated_convolution_of_one_image(session):
    """Under oneDNN, one such op takes longer than the rest of the discriminator's update."""
    with fast_ops.enabled():
        tf.gradients(build_networks(), tf.trainable_variables())
    convolutions = [op for op in session.graph.get_operations() if op.type == "Conv2D"]
    dilated = [op for op in convolutions if op.get_attr("dilations") != [1, 1, 1, 1]]
    assert [op.inputs[0].shape[0] for op in dilated] == [128]  # g_deconv2d3's output channels


@few_examples
@given(counts, sizes, sizes, kernel_sizes, kernel_sizes, st.integers(1, 2), counts)
def test_label_channels_match_unoptimized(n, height, width, k_h, k_w, stride, classes):
    strides = [1, stride, stride, 1]
    size = (height * stride, width * stride)
    x = sample_normal(n, height, width, 2)
    y = sample_normal(n, classes, seed=1)
    w = sample_normal(k_h, k_w, 2 + classes, 3)
    assert_matches_unoptimized(lambda x, y, w: conv2d(concat_labels(x, y), w, strides), x, y, w)
    assert_matches_unoptimized(
        lambda x, y, w: conv2d_transpose(concat_labels(x, y), w, size, strides),
        *(x, y, w.swapaxes(2, 3)),
    )


EDITED_LAYERS = {
    "a large filter": lambda x: tf.nn.conv2d(x, tf.ones([3, 3, 32, 1024]), 1, "SAME"),
    "float64": lambda x: tf.nn.conv2d(tf.to_double(x), np.ones([3, 3, 32, 4]), 1, "SAME"),
    "no padding": lambda x: tf.nn.conv2d(x, tf.ones([3, 3, 32, 4]), 1, "VALID"),
    "dilation": lambda x: tf.nn.conv2d(x, tf.ones([3, 3, 32, 4]), 1, "SAME", dilations=2),
    "a wider pool": lambda x: tf.nn.max_pool(x, 3, 2, "SAME"),
    "an average pool": lambda x: tf.nn.avg_pool(x, 2, 2, "SAME"),
    "a transposed product": lambda x: tf.matmul(x[0, 0], x[0, 0], transpose_b=True),
}


@pytest.mark.parametrize("edit", EDITED_LAYERS)
def test_faster_keeps_unsupported_op(session, edit):
    unoptimized = EDITED_LAYERS[edit](tf.placeholder(tf.float32, [1, 8, 8, 32]))
    with fast_ops.enabled():
        assert faster(unoptimized).op.node_def.attr == unoptimized.op.node_def.attr


def test_split_labels_ignores_non_constant_tiled_channels():
    def layer(x, stripe, w):
        return conv2d(tf.concat([x, tf.tile(stripe, [1, 4, 1, 1])], 3), w, [1, 1, 1, 1])

    assert_matches_unoptimized(
        layer, sample_normal(2, 4, 4, 1), sample_normal(2, 1, 4, 2), sample_normal(3, 3, 3, 2)
    )


@few_examples
@given(counts, sizes, sizes, kernel_sizes, kernel_sizes, st.integers(1, 4))
@example(2, 8, 6, 5, 5, 3)
@example(2, 8, 6, 5, 5, 1)
@example(2, 4, 6, 2, 3, 1)
def test_pooling_matches_unoptimized_with_ties(n, height, width, k_h, k_w, channels):
    def layer(x, w, b):
        return max_pool_2x2(tf.nn.relu(conv2d(x, w, [1, 1, 1, 1]) + b))

    x = sample_normal(n, height, width, channels).round()
    w = sample_normal(k_h, k_w, channels, 3).round()
    assert_matches_unoptimized(layer, x, w, np.float32([0.5, -0.5, 1.5]))


@few_examples
@given(counts, sizes, sizes, kernel_sizes)
@example(2, 6, 4, 3)
def test_pooling_after_fourier_convolution_matches_unoptimized(n, height, width, kernel_size):
    x = sample_normal(n, height, width, 33)
    w = sample_normal(kernel_size, kernel_size, 33, 3)
    assert_matches_unoptimized(lambda x, w: max_pool_2x2(conv2d(x, w, [1, 1, 1, 1])), x, w)


@pytest.mark.parametrize(
    "network",
    [
        lambda x, y: deepnn(x, keep_prob=1.0)[0],
        lambda x, y: discriminator(generator(x[:, :100], y), y)[1],
    ],
    ids=["classifier", "GAN"],
)
def test_whole_networks_match_unoptimized(network):
    def compute_outputs_and_gradients(values):
        with tf.Graph().as_default(), tf.Session(config=session_config()) as session:
            tf.set_random_seed(0)
            x = tf.placeholder(tf.float32, [3, 784])
            output = network(x, tf.eye(3, 10))
            variables = tf.trainable_variables()
            session.run(tf.global_variables_initializer())
            for variable, value in zip(variables, values):
                variable.load(value, session)
            dy = sample_normal(*output.shape.as_list())
            results = [output, *tf.gradients(output, variables, dy)]
            feeds = [{x: sample_normal(3, 784, seed=seed)} for seed in range(4)]
            return session.run(variables), [session.run(results, feed) for feed in feeds]

    with fast_ops.enabled():
        values, fast = compute_outputs_and_gradients([])
    _, unoptimized = compute_outputs_and_gradients(values)
    # On some inputs, rounding flips a ReLU or a pool's argmax. A bug would affect every input.
    assert min(map(compute_max_error, fast, unoptimized)) < 2e-4


def count_required_ops(*outputs):
    """Counts the ops that `outputs` depend on, by (top-level scope, op type)."""
    graph = tf.get_default_graph().as_graph_def()
    nodes = tf.graph_util.extract_sub_graph(graph, [output.op.name for output in outputs]).node
    return Counter((node.name.split("/")[0], node.op) for node in nodes)


def build_networks():
    y = tf.eye(2, 10)
    return deepnn(tf.zeros([2, 784]))[0], discriminator(generator(tf.zeros([2, 100]), y), y)[1]


def test_default_graph_is_unoptimized_and_survives_meta_graph_round_trip(session):
    outputs = build_networks()
    assert not [op.name for op in session.graph.get_operations() if "fast" in op.name]
    assert count_required_ops(*outputs)["conv2", "Conv2D"] == 1
    saved = tf.train.export_meta_graph()
    with tf.Graph().as_default() as graph:
        tf.train.import_meta_graph(saved)
        imported = [graph.get_tensor_by_name(output.name) for output in outputs]
        assert None not in tf.gradients(imported, tf.trainable_variables())


def test_enabled_removes_each_slow_op_from_the_networks():
    def count_ops(optimize):
        with tf.Graph().as_default(), fast_ops.enabled(optimize):
            outputs = build_networks()
            gradients = tf.gradients(outputs, tf.trainable_variables("conv2|g_deconv2d3"))
            return count_required_ops(*outputs), count_required_ops(*gradients)

    unoptimized, unoptimized_backward = count_ops(False)
    fast, fast_backward = count_ops(True)
    replaced_ops = [
        *((scope, op) for scope in ["conv1", "conv2"] for op in ["Conv2D", "Relu"]),
        *((scope, "MaxPool") for scope in ["pool1", "pool2"]),
        *((scope, "ConcatV2") for scope in ["active2_concat_y", "active3_concat_y"]),
        *((scope, "ConcatV2") for scope in ["image_concat_y", "h1_concat_yb"]),
    ]
    for key in replaced_ops:
        assert (unoptimized[key], fast[key]) == (1, 0), key
    assert fast["g_deconv2d3", "DepthToSpace"] == 1
    assert unoptimized_backward["gradients", "Conv2DBackpropFilter"] == 2
    assert fast_backward["gradients", "Conv2DBackpropFilter"] == 0


def test_pooled_convolutions_stay_in_hwnc_layout(session):
    with fast_ops.enabled():
        counts = count_required_ops(deepnn(tf.zeros([2, 784]))[0])
    transposes = {scope: count for (scope, op), count in counts.items() if op == "Transpose"}
    assert transposes == {"pool1": 1, "pool2": 1}  # from NHWC, and back to it


def test_matmul_gradient_does_not_transpose_weights(session):
    x = tf.zeros([2, 3])
    w = tf.zeros([3, 4])
    with fast_ops.enabled():
        tf.gradients(faster(tf.matmul(x, w)), x)
    products = [op for op in session.graph.get_operations() if op.type == "MatMul"]
    assert [op.inputs[1].shape for op in products if op.get_attr("transpose_b")] == [(2, 4)]
