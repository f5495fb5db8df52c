"""The hidden states of every layer of a Hugging Face encoder, whose weights stay frozen."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from bugmill.errors import FormatError

FILE_PATTERNS = ("*.json", "*.txt", "*.model", "*.safetensors")
"""The files to download. Weights in PyTorch's own format are pickles, and are not read."""

_MAX_TOKENS = 512


class TransformerEncoder(nn.Module):
    """Maps a token to `layer_count` vectors of `hidden_size`: its embedding, and each layer's output."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        load_options = {"local_files_only": True, "trust_remote_code": False}
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(directory, **load_options)
            self._model = AutoModel.from_pretrained(
                directory, use_safetensors=True, dtype="float32", **load_options
            )
            if self._model.config.is_encoder_decoder:
                self._model = self._model.get_encoder()
            position_count = getattr(self._model.config, "max_position_embeddings", _MAX_TOKENS)
            self._max_token_count = min(self._tokenizer.model_max_length, position_count, _MAX_TOKENS)
            _, self.layer_count, self.hidden_size = self.eval()([["word"]])[0].shape
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise FormatError(
                f"{directory} is not a text encoder with a tokenizer and safetensors weights; choose another."
            ) from error

    def tokenize(self, sentences: Sequence[Sequence[str]]) -> list[list[int]]:
        """Return the token ids of each of `sentences`, which are lists of words. Each has at least one."""
        texts = [" ".join(words) for words in sentences]
        encoded = self._tokenizer(texts, truncation=True, max_length=self._max_token_count)
        return [token_ids or [0] for token_ids in encoded.input_ids]

    @torch.no_grad()
    def forward(self, sentences: Sequence[Sequence[str]]) -> list[Tensor]:
        """Return each sentence's hidden states, with shape (tokens, layers, hidden size)."""
        sequences = [
            torch.tensor(token_ids, device=self._model.device) for token_ids in self.tokenize(sentences)
        ]
        padded_ids = nn.utils.rnn.pad_sequence(sequences, batch_first=True, padding_value=-1)
        attention_mask = (padded_ids >= 0).long()
        output = self._model(
            padded_ids.clamp(min=0), attention_mask=attention_mask, output_hidden_states=True
        )
        hidden_states = torch.stack(output.hidden_states, 2)
        return [states[: len(sequence)] for states, sequence in zip(hidden_states, sequences, strict=True)]
