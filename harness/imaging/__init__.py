"""Image decoding, morphology, and grids of images."""
