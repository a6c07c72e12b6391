"""From a photo or a scan to components and 28×28 images. It needs no classifier."""
