"""ELMo (Peters et al., 2018), from its published HDF5 weights and options. Its weights stay frozen."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv1d, embedding
from torch.nn.utils.rnn import PackedSequence, pack_sequence, unpack_sequence

from bugmill.errors import FormatError

_SENTENCE_START, _SENTENCE_END, _WORD_START, _WORD_END, _PADDING_CHARACTER = range(256, 261)
_BATCH_WORD_COUNT = 512
_FORGET_BIAS = 1

LstmStates = dict[tuple[int, int], tuple[Tensor, Tensor]]
"""The output and cell state of each direction and layer, with a row for each sentence."""


def find_model_files(path: Path) -> tuple[Path, Path]:
    """Return the options file and the weights file. `path` is the latter, or a directory with one model."""
    directory = path if path.is_dir() else path.parent
    weights = sorted(directory.glob("*weights.h*5")) if path.is_dir() else [path]
    options = sorted(directory.glob("*options.json"))
    if len(weights) == 1 and len(options) > 1:
        prefix = weights[0].stem[: -len("weights")]
        options = [file for file in options if file.name.removesuffix("options.json") == prefix]
    if len(weights) != 1 or len(options) != 1:
        raise FormatError(
            f"{directory} does not hold exactly one ELMo; put its …weights.hdf5 and …options.json "
            "side by side and give the path of the weights."
        )
    return options[0], weights[0]


class Elmo(nn.Module):
    """Maps a word to `layer_count` vectors of `hidden_size`: from the character CNN and each LSTM layer."""

    def __init__(self, options: Path, weights: Path) -> None:
        super().__init__()

        def register_dataset(name: str, item: Any) -> None:
            if isinstance(item, h5py.Dataset):
                self.register_buffer(name, torch.from_numpy(item[()]).float())

        try:
            config = json.loads(options.read_bytes())
            self._cnn_config, self._lstm_config = config["char_cnn"], config["lstm"]
            self.layer_count: int = self._lstm_config["n_layers"] + 1
            self.hidden_size: int = 2 * self._lstm_config["projection_dim"]
            with h5py.File(weights) as file:
                file.visititems(register_dataset)
            if self([["word"]])[0].shape != (1, self.layer_count, self.hidden_size):
                raise ValueError(self.hidden_size)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
            raise FormatError(
                f"{weights} and {options.name} are not the weights and options of one ELMo; "
                "give both as they were published."
            ) from error

    def tokenize(self, sentences: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
        """Return `sentences` unchanged: ELMo's tokens are whole words."""
        return sentences

    @torch.no_grad()
    def forward(self, sentences: Sequence[Sequence[str]], states: LstmStates | None = None) -> list[Tensor]:
        """Return each sentence's hidden states, with shape (words, layers, hidden size).

        The LSTMs start from zeros, so that no report depends on another. If `states` is given, each sentence
        continues from the sentence at its index in the previous call, as in the authors' code.
        """
        states = {} if states is None else states
        embeddings = self._embed_sentences(sentences)
        forward_outputs = self._run_direction(0, embeddings, states)
        backward_outputs = self._run_direction(1, [sentence.flip(0) for sentence in embeddings], states)
        return [
            torch.cat([forward, backward.flip(0)], 2)[1:-1]
            for forward, backward in zip(forward_outputs, backward_outputs, strict=True)
        ]

    def _embed_sentences(self, sentences: Sequence[Sequence[str]]) -> Sequence[Tensor]:
        """Return each sentence's character CNN vectors, between those of the start and end tokens."""
        max_length = self._cnn_config["max_characters_per_token"]
        distinct_words = dict.fromkeys(word for sentence in sentences for word in sentence)
        word_indexes = {word: index for index, word in enumerate(distinct_words, 2)}
        spellings = [
            [_SENTENCE_START],
            [_SENTENCE_END],
            *(word.encode(errors="ignore")[: max_length - 2] for word in distinct_words),
        ]
        character_ids = np.full((len(spellings), max_length), _PADDING_CHARACTER)
        for row, spelling in zip(character_ids, spellings, strict=True):
            row[: len(spelling) + 2] = [_WORD_START, *spelling, _WORD_END]
        device_ids = torch.from_numpy(character_ids).to(self.get_buffer("char_embed").device)
        vectors = torch.cat([self._run_character_cnn(batch) for batch in device_ids.split(_BATCH_WORD_COUNT)])
        return [vectors[[0, *(word_indexes[word] for word in sentence), 1]] for sentence in sentences]

    def _run_character_cnn(self, character_ids: Tensor) -> Tensor:
        """Return a vector per row of `character_ids`: convolutions, highway layers and a projection."""
        get_weight = self.get_buffer
        characters = embedding(character_ids, get_weight("char_embed")).transpose(1, 2)
        pooled = []
        for index in range(len(self._cnn_config["filters"])):
            kernel = get_weight(f"CNN/W_cnn_{index}")[0].permute(2, 1, 0)
            pooled.append(conv1d(characters, kernel, get_weight(f"CNN/b_cnn_{index}")).amax(2))
        activate = {"relu": torch.relu, "tanh": torch.tanh}[self._cnn_config["activation"]]
        hidden = activate(torch.cat(pooled, 1))
        for index in range(self._cnn_config["n_highway"]):
            prefix = f"CNN_high_{index}"
            carry = torch.addmm(get_weight(f"{prefix}/b_carry"), hidden, get_weight(f"{prefix}/W_carry"))
            transform = torch.addmm(
                get_weight(f"{prefix}/b_transform"), hidden, get_weight(f"{prefix}/W_transform")
            )
            hidden = hidden.lerp(transform.relu(), carry.sigmoid())
        return torch.addmm(get_weight("CNN_proj/b_proj"), hidden, get_weight("CNN_proj/W_proj"))

    def _run_direction(
        self, direction: int, embeddings: Sequence[Tensor], states: LstmStates
    ) -> list[Tensor]:
        """Return each sentence's `embeddings`, stacked with the outputs of the LSTM layers of `direction`."""
        packed = pack_sequence(list(embeddings), enforce_sorted=False)
        layers = [packed.data]
        for layer in range(self.layer_count - 1):
            outputs = self._run_lstm_layer(direction, layer, packed._replace(data=layers[-1]), states)
            layers.append(
                outputs + layers[-1] if layer and self._lstm_config["use_skip_connections"] else outputs
            )
        return unpack_sequence(packed._replace(data=torch.stack(layers, 1)))

    def _run_lstm_layer(
        self, direction: int, layer: int, inputs: PackedSequence, states: LstmStates
    ) -> Tensor:
        """Return the packed outputs, and update `states`. `torch.nn.LSTM` cannot clip its cell and output."""
        prefix = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
        weight, bias, projection = (self.get_buffer(f"{prefix}/{name}") for name in ("W_0", "B", "W_P_0"))
        cell_size, output_size = projection.shape
        input_weight, recurrent_weight = weight.split([inputs.data.shape[1], output_size])
        cell_clip, output_clip = self._lstm_config["cell_clip"], self._lstm_config["proj_clip"]
        batch_sizes = inputs.batch_sizes.tolist()
        zero_state = (bias.new_zeros(batch_sizes[0], output_size), bias.new_zeros(batch_sizes[0], cell_size))
        output, cell = (
            tensor[inputs.sorted_indices] for tensor in states.get((direction, layer), zero_state)
        )
        gates_by_step = torch.addmm(bias, inputs.data, input_weight).split(batch_sizes)
        outputs = []
        for size, gates in zip(batch_sizes, gates_by_step, strict=True):
            gates.addmm_(output[:size], recurrent_weight)
            input_gate, candidate, forget_gate, output_gate = gates.chunk(4, 1)
            new_cell = (forget_gate + _FORGET_BIAS).sigmoid() * cell[:size]
            cell[:size] = new_cell.addcmul_(input_gate.sigmoid(), candidate.tanh()).clamp_(
                -cell_clip, cell_clip
            )
            new_output = (output_gate.sigmoid() * cell[:size].tanh()) @ projection
            outputs.append(new_output.clamp_(-output_clip, output_clip))
            output[:size] = outputs[-1]
        states[direction, layer] = (output[inputs.unsorted_indices], cell[inputs.unsorted_indices])
        return torch.cat(outputs)
