"""A BERT checkpoint as a quantized ONNX Runtime graph, which loads quickly and needs no PyTorch.

The graph is built here, from any BERT's safetensors file, rather than by a library. fastembed needs a model
that is already exported to ONNX, and sentence-transformers' ONNX backend needs PyTorch. Either would also
give different vectors, on which the projections and weights of stored models depend.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from bugmill.common.arrays import Array

_CONTRIB_DOMAIN = "com.microsoft"
_MAX_QUANTIZED_WEIGHT = 63
"""Weights have 7 bits: CPUs without VNNI add two products in 16 bits, which 8-bit weights would overflow."""

_OPSET_VERSION = 17
_IR_VERSION = 8
_INPUT_NAME = "embedded"


class QuantizedBert:
    """Maps token ids to the last layer's hidden states.

    It encodes one text per call. That avoids padding, and keeps a text's vectors independent of other texts,
    because dynamic quantization uses one activation scale per call.
    """

    def __init__(self, file: Path, config: Mapping[str, Any]) -> None:
        weights = {
            name.removeprefix("bert."): array.astype(np.float32, copy=False)
            for name, array in load_file(file).items()
        }
        self._word_embeddings = weights["embeddings.word_embeddings.weight"]
        self._position_embeddings = (
            weights["embeddings.position_embeddings.weight"]
            + weights["embeddings.token_type_embeddings.weight"][0]
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        graph = _GraphBuilder(weights, config).serialize_model()
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    @staticmethod
    def supports_config(config: Mapping[str, Any]) -> bool:
        """Return whether `config`, the content of `config.json`, describes the architecture built here."""
        return (
            config.get("model_type") == "bert"
            and config.get("hidden_act") == "gelu"
            and config.get("position_embedding_type", "absolute") == "absolute"
        )

    def __call__(self, token_ids: Sequence[int]) -> Array:
        embedded = self._word_embeddings[list(token_ids)] + self._position_embeddings[: len(token_ids)]
        return np.asarray(self._session.run(None, {_INPUT_NAME: embedded[None]})[0][0])


class _GraphBuilder:
    """Each `_add_*` method appends to the graph, and returns the name of its output."""

    def __init__(self, weights: Mapping[str, Array], config: Mapping[str, Any]) -> None:
        self._weights, self._config = weights, config
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialize_model(self) -> bytes:
        hidden_state = self._add_layer_norm(_INPUT_NAME, "embeddings")
        for layer_index in range(self._config["num_hidden_layers"]):
            hidden_state = self._add_encoder_layer(hidden_state, f"encoder.layer.{layer_index}")
        shape = [1, "tokens", self._config["hidden_size"]]
        inputs = [helper.make_tensor_value_info(_INPUT_NAME, TensorProto.FLOAT, shape)]
        outputs = [helper.make_tensor_value_info(hidden_state, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", _OPSET_VERSION), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        return bytes(
            helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()
        )

    def _add_encoder_layer(self, hidden_state: str, name: str) -> str:
        projections = (
            self._add_linear(hidden_state, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        )
        head_count = self._config["num_attention_heads"]
        attended = self._add_node(
            "MultiHeadAttention", *projections, num_heads=head_count, domain=_CONTRIB_DOMAIN
        )
        hidden_state = self._add_residual_block(hidden_state, attended, f"{name}.attention.output")
        intermediate = self._add_node(
            "Gelu", self._add_linear(hidden_state, f"{name}.intermediate.dense"), domain=_CONTRIB_DOMAIN
        )
        return self._add_residual_block(hidden_state, intermediate, f"{name}.output")

    def _add_residual_block(self, hidden_state: str, sublayer_output: str, name: str) -> str:
        return self._add_layer_norm(
            self._add_node("Add", hidden_state, self._add_linear(sublayer_output, f"{name}.dense")), name
        )

    def _add_layer_norm(self, hidden_state: str, name: str) -> str:
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return self._add_node(
            "LayerNormalization", hidden_state, scale, shift, epsilon=self._config["layer_norm_eps"]
        )

    def _add_linear(self, hidden_state: str, name: str) -> str:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        scales = np.abs(weight).max(1).clip(1e-12) / _MAX_QUANTIZED_WEIGHT
        quantized_weight = np.rint(weight.T / scales).astype(np.int8)
        return self._add_node(
            "DynamicQuantizeMatMul", hidden_state, quantized_weight, scales, "", bias, domain=_CONTRIB_DOMAIN
        )

    def _add_node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _add_constant(self, array: Array) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
