"""Stride-1 convolutions, computed in the frequency domain."""

from __future__ import annotations

from typing import List, Sequence

import numpy as np

from harness.fast_ops.tensors import (
    HWNC_TO_NHWC,
    MIN_CHANNELS,
    apply_with_gradients,
    get_shape,
    transpose_to_hwnc,
)
from harness.tensorflow import tf

MAX_IMAGE_SIZE = 16  # in pixels; on larger images TensorFlow's own convolution is faster
MAX_FILTER_ELEMENTS = 250_000  # the transform of a larger filter takes too much memory
# Gauss's algorithm multiplies two complex numbers with three real products. These matrices map
# (real, imaginary) to the image's and the filter's three factors, and the products back to it.
IMAGE_FACTORS = np.array([[1, 1], [1, 0], [0, 1]])
FILTER_FACTORS = np.array([[1, 0], [-1, 1], [1, 1]])
PRODUCTS_TO_COMPLEX = np.array([[1, 0, -1], [1, 1, 0]])


def is_applicable(x: tf.Tensor, w: tf.Tensor, strides: Sequence[int]) -> bool:
    """Whether `conv2d` is valid, and faster than TensorFlow's, for the image `x` and filter `w`."""
    _, height, width, channels = get_shape(x)
    is_small = max(height, width) <= MAX_IMAGE_SIZE and np.prod(get_shape(w)) <= MAX_FILTER_ELEMENTS
    return strides == [1, 1, 1, 1] and is_small and channels >= MIN_CHANNELS


def conv2d(x: tf.Tensor, w: tf.Tensor) -> tf.Tensor:
    """The stride-1 convolution of `x`, `[N, height, width, in]`, with `w`, `[k_h, k_w, in, out]`.

    By the convolution theorem, it equals one `[N, in] @ [in, out]` product per frequency of the
    discrete Fourier transform (DFT). In HWNC layout each stage is a matrix product, with no
    transpose in between.
    """
    _, height, width, _ = get_shape(x)
    k_h, k_w, in_channels, out_channels = get_shape(w)
    height_dft, width_dft, inverse_width_dft, filter_dft = _build_dfts(height, width, k_h, k_w)

    # The shapes below have U vertical and V horizontal frequencies.
    w = _multiply_by_constant(filter_dft, tf.reshape(w, [k_h * k_w, -1]))
    w = tf.reshape(w, [-1, in_channels, out_channels])  # U×V×3×in×out
    x = tf.reshape(transpose_to_hwnc(x), [height, -1])
    x = _multiply_by_constant(height_dft, x)  # U×2×width×N×in
    x = tf.reshape(x, [len(height_dft) // 2, 2 * width, -1])
    x = _multiply_by_constant(width_dft, x)  # U×V×3×N×in
    y = tf.matmul(tf.reshape(x, [len(filter_dft), -1, in_channels]), w)  # U×V×3×N×out
    y = tf.reshape(y, [len(height_dft) // 2, len(width_dft), -1])
    y = _multiply_by_constant(inverse_width_dft, y)  # U×2×width×N×out
    y = _multiply_by_constant(height_dft.T, tf.reshape(y, [len(height_dft), -1]))
    return tf.transpose(tf.reshape(y, [height, width, -1, out_channels]), HWNC_TO_NHWC)


def _build_dfts(height: int, width: int, k_h: int, k_w: int) -> List[np.ndarray]:
    """Real matrices: the DFTs over height and width, the inverse over width, and the filter's DFT.

    The DFT basis is orthogonal, so a transpose is an inverse, up to a scale that the filter's has.
    """
    # With these periods, the circular convolution wraps no filter tap around onto the image.
    period_h = height + k_h // 2
    period_w = width + k_w // 2
    # A real signal's spectrum is conjugate symmetric, so half of one axis suffices. Each frequency
    # except 0 and the Nyquist frequency then counts twice.
    frequencies_h = np.arange(period_h // 2 + 1) / period_h
    frequencies_w = np.arange(period_w) / period_w
    scale = np.where(2 * frequencies_h % 1 == 0, 1, 2)[:, None] / (period_h * period_w)
    filter_h = scale * _build_basis(frequencies_h, (k_h - 1) // 2 - np.arange(k_h))
    filter_w = _build_basis(frequencies_w, (k_w - 1) // 2 - np.arange(k_w))
    filter_dft = _convert_to_real(np.kron(filter_h, filter_w))[:, :, 0]
    height_dft = _convert_to_real(_build_basis(frequencies_h, np.arange(height)))[:, :, 0]
    width_dft = _convert_to_real(_build_basis(frequencies_w, np.arange(width)))
    width_dft = width_dft.reshape(period_w, 2, -1)
    matrices = [
        height_dft.reshape(-1, height),
        (IMAGE_FACTORS @ width_dft).reshape(-1, 2 * width),
        (PRODUCTS_TO_COMPLEX.T @ width_dft).reshape(-1, 2 * width).T,
        (FILTER_FACTORS @ filter_dft).reshape(-1, k_h * k_w),
    ]
    return [matrix.astype(np.float32) for matrix in matrices]


def _build_basis(frequencies: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The complex DFT matrix, `[frequencies, positions]`. Frequencies are in cycles per pixel."""
    return np.exp(-2j * np.pi * np.outer(frequencies, positions))


def _convert_to_real(z: np.ndarray) -> np.ndarray:
    """Complex `[F, P]` to real `[F, 2, 2, P]`: each entry as a 2×2 matrix on (real, imaginary)."""
    return np.array([[z.real, -z.imag], [z.imag, z.real]]).transpose(2, 0, 1, 3)


def _multiply_by_constant(matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
    """`matrix @ x`. NumPy transposes `matrix` once, so the gradient has no transpose op."""
    return apply_with_gradients(
        lambda x: tf.matmul(matrix, x), lambda dy, _: [tf.matmul(matrix.T, dy)], x
    )
