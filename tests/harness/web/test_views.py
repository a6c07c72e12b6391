import numpy as np
import pytest

from harness.web.views import decode_png, encode_data_url
from tests.support import decode_data_url


@pytest.mark.parametrize(("shape", "channels"), [((8, 8), 1), ((64, 64, 3), 3)])
def test_decode_png_inverts_encode_data_url(shape, channels):
    pixels = np.random.RandomState(0).randint(0, 256, shape, np.uint8)
    content = decode_data_url(encode_data_url(pixels)).read()
    np.testing.assert_array_equal(decode_png(content, channels, "The file"), pixels)
