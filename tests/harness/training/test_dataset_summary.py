import numpy as np

from harness.data.dataset import load_dataset
from harness.training.dataset_summary import describe_dataset
from tests.support import save_image, save_npz


def test_summary_counts_blank_and_leaked_images(capsys, tmp_path, mnist):
    clean = [array[:30] for p in (mnist.train, mnist.test) for array in (p.images, p.labels)]
    train = np.concatenate([clean[2][:4], 0 * clean[0][:2], clean[0][6:]])
    arrays = {"x_train": train, "y_train": clean[1], "x_test": clean[2], "y_test": clean[3]}
    text = "\n".join(describe_dataset(load_dataset(save_npz(tmp_path / "a.npz", **arrays))))
    assert "2 of the 60 images are blank" in text
    assert "4 of the 30 test images are also training images" in capsys.readouterr().err


def test_summary_of_mnist_has_no_warning(mnist):
    assert len(list(describe_dataset(mnist))) == 3


def test_summary_states_each_conversion(tmp_path):
    random = np.random.RandomState(0)
    for index, shape in enumerate([(32, 32, 3), (40, 40, 3), (40, 60, 3), (32, 32), (32, 32, 4)]):
        save_image(tmp_path / f"{index}.png", random.randint(0, 256, shape, np.uint8))
    save_image(tmp_path / "blank.png", np.full((32, 32, 3), (200, 0, 0), np.uint8))
    lines = list(describe_dataset(load_dataset(tmp_path, allow_single_class=True)))
    assert set(lines[2].split("; ")) == {
        "Preprocessing (--pictures plain): 32×32 RGB",
        "1 center-cropped",
        "2 resized",
        "1 converted to 8-bit RGB",
        "1 with transparency put on white",
    }
    assert lines[3] == "1 of the 6 images are blank"
