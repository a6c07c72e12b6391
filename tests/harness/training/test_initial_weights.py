import numpy as np

import ops
from harness.tensorflow import tf
from harness.training.initial_weights import get_variables, initialize_variables
from mnist_cnn.model import weight_variable


def initialize_layers(names, seed):
    with tf.Graph().as_default(), tf.Session() as session:
        for name in names:
            ops.weight(f"{name}_normal", [50, 50], stddev=1)
            with tf.name_scope(name):
                weight_variable([50, 50], stddev=1)
        initialize_variables(session, seed, {}, {})
        return session.run(get_variables())


def test_initial_value_depends_only_on_seed_and_name():
    baseline = initialize_layers(["a", "c"], seed=0)
    deeper = initialize_layers(["a", "b", "c"], seed=0)
    np.testing.assert_equal({name: deeper[name] for name in baseline}, baseline)
    arrays = [*deeper.values(), *initialize_layers(["a"], seed=1).values()]
    correlations = np.corrcoef([array.ravel() for array in arrays])
    np.testing.assert_allclose(correlations, np.eye(len(arrays)), atol=0.1)
    assert abs(baseline["a/Variable"]).max() <= 2 < abs(baseline["a_normal"]).max()
