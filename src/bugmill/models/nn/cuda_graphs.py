"""Training steps captured as CUDA graphs.

At batch size 32, launching kernels costs more than running them.
"""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from bugmill.models.nn.corpus import Batch


class CudaGraphRunner:
    """Runs `step` eagerly for a new graph key, captures it the second time, and then replays the graph.

    `step` must write its results to tensors that outlive it, because the graphs share one memory pool.
    """

    def __init__(self, step: Callable[[Batch], None], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream = torch.cuda.Stream(device)
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._warmed_up_keys: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def __call__(self, batch: Batch, graph_key: Hashable) -> None:
        if graph_key not in self._graphs:
            current_stream = torch.cuda.current_stream(self._device)
            self._stream.wait_stream(current_stream)
            with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
                if graph_key in self._warmed_up_keys:
                    self._capture_graph(Batch(batch.host_indexes, batch.device_indexes.clone()), graph_key)
                else:
                    # Libraries and the optimizer initialize on first use, which cannot be captured.
                    self._step(batch)
            current_stream.wait_stream(self._stream)
            self._warmed_up_keys.add(graph_key)
        if graph_key in self._graphs:
            graph, static_indexes = self._graphs[graph_key]
            static_indexes.copy_(batch.device_indexes)
            graph.replay()

    def _capture_graph(self, batch: Batch, graph_key: Hashable) -> None:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(self._memory_pool, capture_error_mode="thread_local")
        try:
            self._step(batch)
        finally:
            graph.capture_end()
        self._graphs[graph_key] = graph, batch.device_indexes
