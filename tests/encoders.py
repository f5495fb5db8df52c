"""A tiny sentence encoder that needs no download."""

import json
from string import ascii_lowercase, digits

import numpy as np
from safetensors.numpy import save_file
from tokenizers import BertWordPieceTokenizer

from tests.models import snapshots

HIDDEN_SIZE = 32
LAYER = "encoder.layer.0"
LINEAR_LAYERS = (
    *("attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"),
    *("intermediate.dense", "output.dense"),
)
CONFIG = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "hidden_size": HIDDEN_SIZE,
    "layer_norm_eps": 1e-12,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


def write_tiny_encoder(directory, seed=0):
    """Write a one-layer BERT with random weights, under which texts are close if they share tokens."""
    words = " ".join([*snapshots.TOPICS.values(), snapshots.FILLER_WORDS]).split()
    characters = [prefix + character for prefix in ("", "##") for character in ascii_lowercase + digits]
    tokens = dict.fromkeys(["[UNK]", "[CLS]", "[SEP]", *words, *characters])
    directory.mkdir(exist_ok=True)
    vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
    BertWordPieceTokenizer(vocabulary).save(str(directory / "tokenizer.json"))
    save_file(generate_weights(len(tokens), seed), directory / "model.safetensors")
    (directory / "config.json").write_text(json.dumps(CONFIG))
    return str(directory)


def generate_weights(vocabulary_size, seed):
    random, weights = np.random.default_rng(seed), {}
    for name, std, row_count in (
        ("word", 1, vocabulary_size),
        ("position", 0.1, 512),
        ("token_type", 0.1, 2),
    ):
        weights[f"embeddings.{name}_embeddings.weight"] = random.normal(0, std, (row_count, HIDDEN_SIZE))
    for name in LINEAR_LAYERS:
        weights[f"{LAYER}.{name}.weight"] = random.normal(0, 0.05, (HIDDEN_SIZE, HIDDEN_SIZE))
        weights[f"{LAYER}.{name}.bias"] = np.zeros(HIDDEN_SIZE)
    for name in ("embeddings", f"{LAYER}.attention.output", f"{LAYER}.output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(HIDDEN_SIZE)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(HIDDEN_SIZE)
    return {name: array.astype(np.float32) for name, array in weights.items()}
