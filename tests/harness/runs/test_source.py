from dataclasses import replace

import pytest

import train_cnn
from harness.errors import UserError
from harness.runs.source import get_source_key, iterate_diffs, read_stored_source
from tests.graphs import stop_after_step

ORIGINAL = b'"""A model."""\ndef layer(x):\n    """Its layer."""\n    return relu(x)\n'


@pytest.mark.parametrize(
    ("edited", "is_same"),
    [
        (b"def layer(x):\r\n\treturn relu( x )  # no docstrings\r\n", True),
        (b"\xef\xbb\xbf" + ORIGINAL.replace(b"Its", "层".encode()), True),
        (ORIGINAL.replace(b"relu", b"tanh"), False),
        (b"not Python $", False),
    ],
)
def test_source_key_ignores_only_comments_and_formatting(edited, is_same):
    baseline, variant = {"model.py": ORIGINAL}, {"model.py": edited}
    assert (get_source_key(baseline) == get_source_key(variant)) == is_same
    assert bool(list(iterate_diffs(baseline, variant))) != is_same


def test_diff_pairs_a_script_with_its_copy():
    copy = {"train_mine.py": ORIGINAL.replace(b"relu", b"tanh")}
    assert list(iterate_diffs({"train_cnn.py": ORIGINAL}, copy)) == [
        ("train_mine.py", "-    return relu(x)\n+    return tanh(x)")
    ]


def test_runs_store_the_learning_rate_schedule(classifier, generator):
    for network in (classifier, generator):
        source = b"".join(read_stored_source(network.run.path).values())
        assert b"def schedule_learning_rate" in source


def test_other_code_is_stored_on_resuming_and_rejected_once_finished(
    capsys, monkeypatch, tmp_path, small_set, tiny_models
):
    def use_source(content):
        network = replace(train_cnn.NETWORK, source={"a/model.py": content})
        monkeypatch.setattr(train_cnn, "NETWORK", network)

    use_source(ORIGINAL)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        stop_after_step(patches, 1)
        train_cnn.train(data=small_set, steps=2, out=tmp_path)
    use_source(ORIGINAL.replace(b"relu", b"tanh"))
    train_cnn.train(out=tmp_path, quiet=True)
    assert "trained with other code in a/model.py" in capsys.readouterr().err
    assert list(iterate_diffs({"a/model.py": ORIGINAL}, read_stored_source(tmp_path))) == [
        ("after-step-1/a/model.py", "-    return relu(x)\n+    return tanh(x)")
    ]
    assert train_cnn.train(out=tmp_path).run.finished
    use_source(ORIGINAL)
    with pytest.raises(UserError, match="trained with other code"):
        train_cnn.train(out=tmp_path)
