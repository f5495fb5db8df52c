"""The training state after an epoch, in one file without pickles, from which training can resume."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor, nn

from bugmill.common.filesystem import open_private_file

TensorGroups = dict[str, dict[str, Tensor]]

_METADATA_ARRAY = "facts"
_INITIAL_WEIGHTS_KEY = "start"
_SAMPLES_PER_TENSOR = 61
_RELATIVE_TOLERANCE = 0.02
_ABSOLUTE_TOLERANCE = 2e-3


class Checkpoint:
    """The file at `path`, which is valid only for the initial weights of `network`.

    A sample of those weights is compared, with a tolerance because they depend on the number of threads.
    """

    def __init__(self, path: Path, network: nn.Module) -> None:
        self.path = path
        samples = [
            tensor.flatten()[:: tensor.numel() // _SAMPLES_PER_TENSOR + 1]
            for tensor in network.state_dict().values()
        ]
        self._initial_weights = torch.cat(samples).tolist()

    def save(self, metadata: Mapping[str, Any], groups: TensorGroups) -> None:
        """Atomically replace the file with `metadata`, which is JSON, and the tensors in `groups`."""
        arrays = {
            f"{group}/{name}": tensor.cpu().numpy()
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        metadata_json = json.dumps({**metadata, _INITIAL_WEIGHTS_KEY: self._initial_weights})
        arrays[_METADATA_ARRAY] = np.frombuffer(metadata_json.encode(), np.uint8)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with open_private_file(self.path) as stream:
            np.savez(stream, **cast(dict[str, Any], arrays))

    def load(self) -> tuple[dict[str, Any], TensorGroups] | None:
        """Return the arguments of `save`, or None if the file is missing, damaged or of other weights."""
        with (
            suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
            self.path.open("rb") as stream,
            np.load(stream, allow_pickle=False) as file,
        ):
            arrays = dict(file)
            metadata = json.loads(arrays.pop(_METADATA_ARRAY).tobytes())
            stored_weights = metadata[_INITIAL_WEIGHTS_KEY]
            if np.allclose(stored_weights, self._initial_weights, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE):
                groups: TensorGroups = {}
                for key, array in arrays.items():
                    group, _, name = key.partition("/")
                    groups.setdefault(group, {})[name] = torch.from_numpy(array)
                return metadata, groups
        return None
