"""More to learn from than the data holds: warps, and digits and scribbles drawn by code."""
