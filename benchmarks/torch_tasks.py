"""The benchmark's tasks in PyTorch: the same networks and recipes, channels last, fused Adam."""

import gzip
import math
from pathlib import Path
from typing import Callable, Tuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim import Adam

MNIST_DIRECTORY = Path(__file__).parent.parent / "harness" / "mnist"
INFERENCE_BATCH_SIZE = 100  # as in harness/fast_ops/sessions.py
BatchSampler = Callable[[int], Tuple[Tensor, Tensor]]  # from a batch size to images and labels
Task = Callable[[], object]
# The project's parameter counts, for MNIST and for 32×32×3.
PARAMETER_COUNTS = {3_274_634, 7_065_211, 3_769_479, 4_259_274, 9_063_153, 4_906_669}


class ConditionalNetwork(nn.ModuleList):
    """A sequence of blocks, each with the one-hot labels `y` concatenated to its input."""

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        for block in self:
            if x.ndim == 4:  # concatenating in NHWC order keeps the channels-last memory format
                labels = y[:, None, None, :].expand(-1, *x.shape[2:], -1)
                x = block(torch.cat([x.permute(0, 2, 3, 1), labels], 3).permute(0, 3, 1, 2))
            else:
                x = block(torch.cat([x, y], 1))
        return x


def build_classifier(dropout: float = 0.5, size: int = 28, channels: int = 1) -> nn.Module:
    relu = nn.ReLU(inplace=True)
    network = nn.Sequential(
        *(nn.Conv2d(channels, 32, 5, padding=2), nn.MaxPool2d(2), relu),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.MaxPool2d(2), relu),
        *(nn.Flatten(), nn.Linear(64 * (size // 4) ** 2, 1024), relu),
        *(nn.Dropout(dropout), nn.Linear(1024, 10)),
    )
    return _prepare_network(network)


def build_generator(size: int = 28, channels: int = 1) -> nn.Module:
    relu = nn.ReLU(inplace=True)
    shape = (128, size // 4, size // 4)
    width = math.prod(shape)
    activation = nn.Sigmoid() if channels == 1 else nn.Tanh()
    blocks = [
        nn.Sequential(nn.Linear(110, 1024), nn.BatchNorm1d(1024), relu),
        nn.Sequential(nn.Linear(1034, width), nn.BatchNorm1d(width), relu, nn.Unflatten(1, shape)),
        nn.Sequential(nn.ConvTranspose2d(138, 128, 5, 2, 2, 1), nn.BatchNorm2d(128), relu),
        nn.Sequential(nn.ConvTranspose2d(138, channels, 5, 2, 2, 1), activation),
    ]
    return _prepare_network(ConditionalNetwork(blocks))


def build_discriminator(size: int, channels: int) -> nn.Module:
    lrelu = nn.LeakyReLU(0.2, inplace=True)
    blocks = [
        nn.Sequential(nn.Conv2d(channels + 10, 11, 5, 2, 2), lrelu),
        nn.Sequential(nn.Conv2d(21, 74, 5, 2, 2), nn.BatchNorm2d(74), lrelu, nn.Flatten()),
        nn.Sequential(nn.Linear(74 * (size // 4) ** 2 + 10, 1024), nn.BatchNorm1d(1024), lrelu),
        nn.Linear(1034, 1),
    ]
    return _prepare_network(ConditionalNetwork(blocks))


def build_task(task: str, batch_size: int) -> Task:
    """Returns a function that runs `task`, one of those in `speed.BATCH_SIZES`, once."""
    images = _read_idx("train-images-idx3-ubyte.gz", 16).view(-1, 28, 28, 1).permute(0, 3, 1, 2)
    labels = _read_idx("train-labels-idx1-ubyte.gz", 8).long()
    if task.endswith("color"):
        images = torch.randint(256, (20_000, 32, 32, 3), dtype=torch.uint8).permute(0, 3, 1, 2)

    def sample_batch(size: int) -> Tuple[Tensor, Tensor]:
        indices = torch.randint(len(images), (size,))
        return images[indices] / 255, labels[indices]

    if task == "classify":
        network = build_classifier().eval()
        batches = images[:batch_size].split(INFERENCE_BATCH_SIZE)
        return torch.inference_mode()(lambda: [network(x / 255).softmax(1) for x in batches])
    if task == "sample":
        network = build_generator().eval()
        z = torch.rand(batch_size, 100) * 2 - 1
        y = _encode_one_hot(labels[:batch_size])
        batches = list(zip(z.split(INFERENCE_BATCH_SIZE), y.split(INFERENCE_BATCH_SIZE)))
        return torch.inference_mode()(lambda: [(network(*b) * 255 + 0.5).byte() for b in batches])
    build_step = _build_classifier_step if task.startswith("cnn") else _build_gan_step
    return build_step(sample_batch, batch_size, not task.endswith("original"))


def _build_classifier_step(sample_batch: BatchSampler, batch_size: int, is_tuned: bool) -> Task:
    _, channels, size, _ = sample_batch(1)[0].shape
    network = build_classifier(0.1 if is_tuned else 0.5, size, channels)
    optimizer = _create_optimizer(network)
    if is_tuned and channels == 1:  # real images stand in for the synthetic digits and the outliers
        batch_size += batch_size * 24 // 128

    def run_step() -> None:
        images, labels = sample_batch(batch_size)
        if is_tuned:  # a random affine transform
            transforms = torch.eye(2, 3) + 0.09 * torch.randn(batch_size, 2, 3)
            grid = F.affine_grid(transforms, images.shape, align_corners=False)
            images = F.grid_sample(images, grid, align_corners=False)
            images = images.contiguous(memory_format=torch.channels_last)
        loss = F.cross_entropy(network(images), labels, label_smoothing=0.1 if is_tuned else 0)
        _minimize_loss(optimizer, loss)

    return run_step


def _build_gan_step(sample_batch: BatchSampler, batch_size: int, is_tuned: bool) -> Task:
    _, channels, size, _ = sample_batch(1)[0].shape
    generator = build_generator(size, channels)
    discriminator = build_discriminator(size, channels)
    g_optimizer = _create_optimizer(generator)
    d_optimizer = _create_optimizer(discriminator)

    def run_step() -> None:
        batches = [sample_batch(batch_size) for _ in range(2 if is_tuned else 1)]
        y = _encode_one_hot(batches[0][1])
        z = torch.rand(batch_size, 100) * 2 - 1
        fake = generator(z, y)  # reused until the generator changes, as in the project's graph
        discriminator.requires_grad_(True)
        for index, (real, labels) in enumerate(batches):
            loss = F.softplus(-discriminator(real, _encode_one_hot(labels))).mean()
            loss += F.softplus(discriminator(fake.detach(), y)).mean()
            if is_tuned and index == 0:
                mismatched_labels = (labels + torch.randint_like(labels, 1, 10)) % 10
                loss += F.softplus(discriminator(real, _encode_one_hot(mismatched_labels))).mean()
            _minimize_loss(d_optimizer, loss)
        discriminator.requires_grad_(False)
        for index in range(1 if is_tuned else 2):
            logits = discriminator(generator(z, y) if index else fake, y)
            _minimize_loss(g_optimizer, F.softplus(-logits).mean())

    return run_step


def _create_optimizer(network: nn.Module) -> Adam:
    """Adam's hyperparameters do not affect the time of a step, so all tasks share them."""
    return Adam(network.parameters(), 2e-4, fused=True)


def _minimize_loss(optimizer: Adam, loss: Tensor) -> None:
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def _encode_one_hot(labels: Tensor) -> Tensor:
    return F.one_hot(labels, 10).float()


def _prepare_network(network: nn.Module) -> nn.Module:
    """Checks that `network` has the size of the project's, and converts it to channels last."""
    assert sum(parameter.numel() for parameter in network.parameters()) in PARAMETER_COUNTS
    return network.to(memory_format=torch.channels_last)


def _read_idx(name: str, header_bytes: int) -> Tensor:
    content = bytearray(gzip.decompress((MNIST_DIRECTORY / name).read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)
