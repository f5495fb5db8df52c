"""Training and prediction speed of the fixer CNN on a CPU, compared with stock PyTorch, plain and tuned.

    python benchmarks/cnn_cpu.py SNAPSHOT

bugmill runs its real training step. The tuned peer has perfect length buckets, SparseAdam, fused Adam, and
the fastest of three convolutions in the faster precision. Prediction starts from token ids. Run it on
a quiet machine: contention stalls PyTorch's threads.
"""

import argparse
import json
import sys

from cnn_peers import (
    LAYOUTS,
    BenchmarkData,
    ReferenceCnn,
    compare_throughput,
    create_bugmill_step,
    create_reference_step,
    measure_throughput,
    select_fastest,
)

# isort: split
import numpy as np
import torch

from bugmill.models.nn.corpus import TokenIdCorpus
from bugmill.models.nn.devices import get_training_precision

SPEEDUP_GOALS = {("training", "tuned"): 3, ("training", "plain"): 20, ("prediction", "tuned"): 2}


def create_variants(data):
    precisions = dict.fromkeys([get_training_precision(data.device), torch.float32])
    return {
        f"{layout}, {precision}": ReferenceCnn(data, layout, precision, sparse=True)
        for layout in LAYOUTS
        for precision in precisions
    }


def benchmark_training(data, buckets, round_count):
    rng = np.random.default_rng(0)
    # Few distinct widths let oneDNN reuse its compiled kernels.
    batches = [data.pad_batch(rows, 4) for rows in rng.permutation(buckets)]
    steps = {name: create_reference_step(network) for name, network in create_variants(data).items()}
    variant = select_fastest(steps, [data.pad_batch(rows, 4) for rows in data.make_length_buckets(6)])
    bugmill_variant, all_filters_step = (
        create_bugmill_step(data),
        create_bugmill_step(data, filter_dropout=0, dropout=0.5),
    )
    plain = create_reference_step(ReferenceCnn(data, "conv1d", torch.float32), fused=False)
    plain_batch_count = max(len(buckets) // 8, 1)
    return {"tuned_variant": variant} | compare_throughput(
        round_count,
        bugmill=lambda: measure_throughput(bugmill_variant, data.shuffle_batches(buckets, rng)),
        bugmill_with_every_filter=lambda: measure_throughput(
            all_filters_step, data.shuffle_batches(buckets, rng)
        ),
        tuned=lambda: measure_throughput(steps[variant], batches),
        plain=lambda: measure_throughput(
            plain,
            [
                data.pad_batch(batch.host_indexes, 1)
                for batch in data.shuffle_batches(buckets, rng)[:plain_batch_count]
            ],
        ),
    )


@torch.no_grad()
def benchmark_prediction(data, buckets, round_count):
    batches = [data.pad_batch(rows, 4)[0] for rows in buckets]
    networks = {name: network.eval() for name, network in create_variants(data).items()}
    variant = select_fastest(networks, [data.pad_batch(rows, 4)[0] for rows in data.make_length_buckets(6)])
    rows = np.random.default_rng(0).permutation(np.concatenate(buckets))
    corpus, bugmill_variant = (
        TokenIdCorpus([data.documents[row] for row in rows], data.device),
        data.create_model().network.eval(),
    )
    return {"tuned_variant": variant} | compare_throughput(
        round_count,
        bugmill=lambda: measure_throughput(bugmill_variant.predict_logits, [corpus], len(rows)),
        tuned=lambda: measure_throughput(networks[variant], batches),
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("snapshot", help="a triage snapshot, such as that of the paper's threshold 20")
    parser.add_argument("--batches", type=int, default=48, help="batches per round")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    data = BenchmarkData(arguments.snapshot, "cpu")
    buckets = data.make_length_buckets(arguments.batches)
    result = {
        "threads": torch.get_num_threads(),
        "precision": str(get_training_precision(data.device)),
        "training": benchmark_training(data, buckets, arguments.turns),
        "prediction": benchmark_prediction(data, buckets, arguments.turns),
    }
    print(json.dumps(result, indent=2))
    missed_goals = [
        f"{goal}x {peer} in {phase}"
        for (phase, peer), goal in SPEEDUP_GOALS.items()
        if result[phase]["lead"][peer] < goal
    ]
    if missed_goals:
        sys.exit(f"Below the goal of {', '.join(missed_goals)}.")


if __name__ == "__main__":
    main()
