"""Data augmentation: random affine transforms, and synthetic digits and outliers."""
