"""The fixer CNN in bugmill and in stock PyTorch, on the training rows of one snapshot.

All have 300-dimensional embeddings and 256 filters of heights 3, 4 and 5, and train on batches of 32 reports
of at most 500 tokens.
"""

import time
from dataclasses import replace

import bugmill.models.nn  # noqa: F401 (imports torch with the product's OpenMP configuration)

# isort: split
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from bugmill.embeddings.embedding import Embedding
from bugmill.models.base import TrainingOptions
from bugmill.models.nn.corpus import Batch
from bugmill.models.nn.reader import TextReader
from bugmill.models.nn.trainer import Trainer
from bugmill.models.rows import read_triage_rows
from bugmill.models.triage.cnn import DEFAULT_SETTINGS, Cnn
from bugmill.snapshot import Snapshot

SETTINGS = replace(
    DEFAULT_SETTINGS, heights=(3, 4, 5), filters_per_height=256, word_dropout=0, prefix_token_count=0
)
BATCH_SIZE = SETTINGS.schedule.batch_size
LAYOUTS = ("conv1d", "channels-last", "linear")


def get_first_fold(path):
    return 1 if Snapshot.open(path).manifest["folds"] else None


class BenchmarkData:
    def __init__(self, path, device):
        self.reports, self.fixers = read_triage_rows(Snapshot.open(path, get_first_fold(path)), "train")
        self.people = sorted(set(self.fixers))
        options = TrainingOptions(Embedding("random"), device=device)
        self.reader, self.table = TextReader.fit(SETTINGS, "", self.reports, options)
        self.device = self.reader.device
        self.documents = self.reader.create_corpus(self.reports).documents
        self.labels = torch.tensor([self.people.index(fixer) for fixer in self.fixers], device=self.device)

    def make_length_buckets(self, count):
        """Return `count` batches of reports of similar length, spread evenly over all lengths."""
        order = np.argsort([len(document) for document in self.documents], kind="stable")
        starts = ((np.arange(count) + 0.5) / count * (len(order) - BATCH_SIZE)).astype(int)
        return [order[start : start + BATCH_SIZE] for start in starts]

    def pad_batch(self, rows, multiple):
        """Return the tokens of `rows`, padded to a `multiple`, and their labels."""
        width = max(*(len(self.documents[row]) for row in rows), *SETTINGS.heights)
        tokens = np.zeros((len(rows), -(-width // multiple) * multiple), np.int64)
        for line, row in zip(tokens, rows, strict=True):
            line[: len(self.documents[row])] = self.documents[row]
        return torch.from_numpy(tokens).to(self.device), self.labels[rows]

    def shuffle_batches(self, buckets, rng):
        """Return the reports of `buckets` in batches of mixed lengths."""
        return [
            Batch.from_indexes(self.device, rows)
            for rows in rng.permutation(np.concatenate(buckets)).reshape(-1, BATCH_SIZE)
        ]

    def create_model(self, **changes):
        reader = replace(self.reader, settings=replace(SETTINGS, **changes))
        return Cnn.create_untrained(reader, reader.create_embedding_layer(self.table.clone()), self.people)


class ReferenceCnn(nn.Module):
    def __init__(self, data, layout, precision, *, sparse=False):
        super().__init__()
        self.layout, self.precision = layout, precision
        table = data.table.clone()
        self.embedding = nn.Embedding.from_pretrained(table, freeze=False, padding_idx=0, sparse=sparse)
        self.filters = nn.ModuleList(self._create_convolution(height) for height in SETTINGS.heights)
        self.output = nn.Linear(len(self.filters) * SETTINGS.filters_per_height, len(data.people))
        self.to(data.device)

    def _create_convolution(self, height):
        inputs, outputs = SETTINGS.dimensions, SETTINGS.filters_per_height
        if self.layout == "conv1d":
            return nn.Conv1d(inputs, outputs, height)
        if self.layout == "channels-last":
            return nn.Conv2d(inputs, outputs, (1, height)).to(memory_format=torch.channels_last)
        return nn.Linear(inputs * height, outputs)

    def _convolve_and_pool(self, layer, height, vectors):
        if self.layout == "conv1d":
            return layer(vectors.transpose(1, 2)).max(2).values
        if self.layout == "channels-last":
            responses = layer(vectors[:, None].permute(0, 3, 1, 2))
            return functional.max_pool2d(responses, responses.shape[2:]).flatten(1)
        width = vectors.shape[1] - height + 1
        return (
            layer(torch.cat([vectors[:, offset : offset + width] for offset in range(height)], 2))
            .max(1)
            .values
        )

    def forward(self, tokens, labels=None):
        """Return the logits, or the loss if `labels` is given."""
        with torch.autocast(tokens.device.type, torch.bfloat16, enabled=self.precision != torch.float32):
            vectors = self.embedding(tokens).to(self.precision)
            pooled = [
                self._convolve_and_pool(*pair, vectors)
                for pair in zip(self.filters, SETTINGS.heights, strict=True)
            ]
            logits = self.output(functional.dropout(torch.cat(pooled, 1).relu(), 0.5, self.training)).float()
        return logits if labels is None else functional.cross_entropy(logits, labels)


def create_bugmill_step(data, **changes):
    problem = data.create_model(**changes).create_problem((data.reports, data.fixers), ([], []))
    return Trainer(problem, SETTINGS.schedule, TrainingOptions()).step


def create_reference_step(network, *, fused=True):
    table, *dense = network.parameters()
    if network.embedding.sparse:
        optimizers = [torch.optim.SparseAdam([table]), torch.optim.Adam(dense, fused=fused)]
    else:
        optimizers = [torch.optim.Adam([table, *dense], fused=fused)]

    def step(batch):
        network(*batch).backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()

    return step


def measure_throughput(step, batches, reports=None):
    synchronize = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    synchronize()
    start_time = time.perf_counter()
    for batch in batches:
        step(batch)
    synchronize()
    return (reports or len(batches) * BATCH_SIZE) / (time.perf_counter() - start_time)


def select_fastest(steps, batches):
    """Return the name of the fastest of `steps`."""
    speeds = {name: max(measure_throughput(step, batches) for _ in range(3)) for name, step in steps.items()}
    return max(speeds, key=speeds.get)


def compare_throughput(round_count, **benchmarks):
    """Return median throughputs and bugmill's speedups over interleaved rounds, after two for warm-up."""
    speeds = np.array([[benchmark() for benchmark in benchmarks.values()] for _ in range(2 + round_count)])[
        2:
    ]
    bugmill_speeds = speeds[:, [list(benchmarks).index("bugmill")]]
    return {
        "reports_per_second": dict(zip(benchmarks, np.median(speeds, 0).round().tolist(), strict=True)),
        "lead": dict(zip(benchmarks, np.median(bugmill_speeds / speeds, 0).round(2).tolist(), strict=True)),
    }
