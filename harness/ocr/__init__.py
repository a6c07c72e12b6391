"""OCR: from a page image to its text. It is given `predict`, and does not import TensorFlow."""
