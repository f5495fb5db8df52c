"""Components of the neural networks: input layers, encoders, the optimizer and the training loop."""

from bugmill.models.openmp import limit_openmp_spinning

with limit_openmp_spinning():
    import torch  # noqa: F401
