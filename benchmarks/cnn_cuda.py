"""The CUDA tests, then the fixer CNN's training speed on a GPU beside stock PyTorch, eager and compiled.

    PYTHONPATH=src python benchmarks/cnn_cuda.py SNAPSHOT

It needs only torch, NumPy, pyarrow, pytest and Hypothesis. The peers get perfect length buckets that are
already on the device, bfloat16 and fused Adam; the eager one is the fastest of three convolutions with dense
or sparse embedding updates. Last comes a whole `train` of 20 epochs, from the snapshot to the saved model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cnn_peers import (
    LAYOUTS,
    SETTINGS,
    BenchmarkData,
    ReferenceCnn,
    compare_throughput,
    create_bugmill_step,
    create_reference_step,
    get_first_fold,
    measure_throughput,
    select_fastest,
)

# isort: split
import numpy as np
import torch

import bugmill
from bugmill.models.nn.devices import get_training_precision

SPEEDUP_GOAL = 2
GOAL_SECONDS = 15
CUDA_TEST_FILES = ("tests/models/nn/test_convolution.py", "tests/models/nn/test_cuda.py")


def benchmark_training(data, batches, round_count):
    rng = np.random.default_rng(0)
    precision = get_training_precision(data.device)
    buckets = data.make_length_buckets(batches)
    padded = [data.pad_batch(rows, 32) for rows in rng.permutation(buckets)]
    eager = {
        (layout, sparse): create_reference_step(ReferenceCnn(data, layout, precision, sparse=sparse))
        for layout in LAYOUTS
        for sparse in (False, True)
    }
    variant = select_fastest(eager, padded[:32])
    peers = {"eager": eager[variant]}
    for mode in ("default", "reduce-overhead"):
        network = ReferenceCnn(data, "linear", precision)
        network.compile(mode=mode, dynamic=True)
        peers[f"compiled, {mode}"] = create_reference_step(network)
    bugmill_step, all_filters_step = (
        create_bugmill_step(data),
        create_bugmill_step(data, filter_dropout=0, dropout=0.5),
    )
    return {"eager_variant": variant} | compare_throughput(
        round_count,
        bugmill=lambda: measure_throughput(bugmill_step, data.shuffle_batches(buckets, rng)),
        bugmill_with_every_filter=lambda: measure_throughput(
            all_filters_step, data.shuffle_batches(buckets, rng)
        ),
        **{name: lambda step=step: measure_throughput(step, padded) for name, step in peers.items()},
    )


def time_full_training(snapshot, fold):
    """Return the time of 20 epochs. Call it before any other use of the GPU, to include CUDA's start-up."""
    settings = {"heights": SETTINGS.heights, "filters": SETTINGS.filters_per_height}
    with tempfile.TemporaryDirectory() as directory:
        options = {"embedding": "random", "epochs": 20, "patience": 20, "device": "cuda", "set": settings}
        result = bugmill.train(snapshot, directory, model="cnn", fold=fold, **options)
    return {"seconds": result.seconds, "in_epochs": round(sum(epoch.seconds for epoch in result.history), 2)}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", help="a triage snapshot, such as that of the paper's threshold 20")
    parser.add_argument("--batches", type=int, default=256, help="batches per round")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device.")
    if subprocess.run(
        [sys.executable, "-m", "pytest", "-qk", "cuda", *CUDA_TEST_FILES], cwd=Path(__file__).parents[1]
    ).returncode:
        sys.exit("The CUDA tests failed.")
    result = {"device": torch.cuda.get_device_name(), "torch": torch.__version__}
    result["twenty_epochs"] = time_full_training(arguments.snapshot, get_first_fold(arguments.snapshot))
    result["training"] = benchmark_training(
        BenchmarkData(arguments.snapshot, "cuda"), arguments.batches, arguments.turns
    )
    print(json.dumps(result, indent=2))
    speedup = min(
        value for name, value in result["training"]["lead"].items() if not name.startswith("bugmill")
    )
    if speedup < SPEEDUP_GOAL or result["twenty_epochs"]["seconds"] > GOAL_SECONDS:
        sys.exit(f"Below the goal of {SPEEDUP_GOAL}x the best peer, and 20 epochs in {GOAL_SECONDS} s.")


if __name__ == "__main__":
    main()
