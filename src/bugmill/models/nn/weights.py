"""The names under which a network's weights are stored, independent of its attribute names."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from bugmill.common.arrays import Array, Arrays

EMBEDDING_TABLE = "encoder.words.table"

_STORED_NAMES = {
    # Word vectors, or the mixture of a contextual encoder's layers
    "encoder.embedding.table": EMBEDDING_TABLE,
    "encoder.embedding.layer_logits": "encoder.words.shares",
    "encoder.embedding.scale": "encoder.words.scale",
    "encoder.embedding.projection": "encoder.words.projection",
    # Convolution
    "encoder.weight": "encoder.weight",
    "encoder.bias": "encoder.bias",
    # Bidirectional LSTM with attention
    **{
        f"encoder.lstms.{direction}.{parameter}": f"encoder.directions.{direction}.{parameter}"
        for direction in (0, 1)
        for parameter in ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
    },
    "encoder.attention.0.weight": "encoder.attention.0.weight",
    "encoder.attention.1.weight": "encoder.attention.1.weight",
    "encoder.dense.weight": "encoder.dense.weight",
    "encoder.dense.bias": "encoder.dense.bias",
    # Output layer of a triage network
    "output.weight": "output.weight",
    "output.bias": "output.bias",
    # Logistic layer of DBR-CNN
    "weight": "weight",
    "bias": "bias",
    "input_mean": "centre",
    "input_std": "spread",
}
"""From keys of `state_dict` to names in `weights.npz`. When an attribute is renamed, change only the key."""


_STATE_DICT_KEYS = {name: key for key, name in _STORED_NAMES.items()}


def rename_for_storage(state_dict: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the tensors of `state_dict` under their stored names."""
    return {_STORED_NAMES[key]: tensor for key, tensor in state_dict.items()}


def rename_from_storage(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Invert `rename_for_storage`."""
    return {_STATE_DICT_KEYS[name]: tensor for name, tensor in tensors.items()}


def export_weights(network: nn.Module) -> Arrays:
    """Return the weights of `network` as arrays, under their stored names."""
    return {name: tensor.cpu().numpy() for name, tensor in rename_for_storage(network.state_dict()).items()}


def load_weights(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Invert `export_weights`. Raises KeyError for a missing array, and ValueError for a wrong shape."""
    tensors = {}
    for key, expected in network.state_dict().items():
        name = _STORED_NAMES[key]
        if arrays[name].shape != expected.shape:
            raise ValueError(
                f"the array {name!r} has shape {arrays[name].shape}, not {tuple(expected.shape)}"
            )
        tensors[key] = torch.from_numpy(arrays[name])
    network.load_state_dict(tensors)
