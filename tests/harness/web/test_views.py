import numpy as np
import pytest

from harness.web.views import decode_pixels, encode_data_url
from tests.support import decode_data_url


@pytest.mark.parametrize(("shape", "mode"), [((8, 8), "L"), ((64, 64, 3), "RGB")])
def test_decode_pixels_inverts_encode_data_url(shape, mode):
    pixels = np.random.RandomState(0).randint(0, 256, shape, np.uint8)
    content = decode_data_url(encode_data_url(pixels)).read()
    np.testing.assert_array_equal(decode_pixels(content, mode, "The file"), pixels)
