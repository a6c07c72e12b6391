"""The infrastructure of both networks. Each part imports only the parts that are listed above it.

logs, errors, interrupts, run_files, filesystem, outputs, cli, tensorflow, seeds    the base layer
imaging/        image decoding, grids and morphology
preprocessing/  from an image to the network's input: page detection, binarization, segmentation
data/           a reader for each data format, and the loader. mnist/ has the built-in files
ocr/            from a page to its text, given a classifier's `predict`
fast_ops/       graph rewrites that compute the same result faster
compat/         upgrades runs of legacy formats
runs/           run directories: config, source, graph, checkpoints, metrics, loading and comparing
web/            the server and the styles of the two pages
commands        the commands that both packages have
training/       options, creating and resuming a run, the input pipeline, optimizer and loop
"""

__version__ = "0.2.0"
