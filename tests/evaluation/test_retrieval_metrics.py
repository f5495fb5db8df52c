from random import Random

import pyarrow as pa
import pytest

from bugmill.evaluation import metrics
from bugmill.evaluation.predictions import RETRIEVAL_PREDICTIONS

# Any member of the cluster is a hit, which ranx calls the hit rate.
RANX_NAMES = {f"recall_{k}": f"hit_rate@{k}" for k in (1, 5, 10, 20)} | {"mrr": "mrr", "map": "map"}


def compute_metrics(rows):
    return metrics.compute_retrieval_metrics(
        pa.Table.from_pylist(rows, RETRIEVAL_PREDICTIONS)
    ).overall.metrics


@pytest.mark.slow
def test_recall_mrr_and_map_agree_with_ranx():
    import ranx

    random, keys = Random(0), [f"A-{number}" for number in range(60)]
    rows = [
        {"ranking": random.sample(keys, 30), "duplicates": random.sample(keys, number % 5), "alarm": False}
        for number in range(200)
    ]
    qrels, run = {}, {}
    for number, row in enumerate(rows):
        if row["duplicates"]:
            qrels[str(number)] = dict.fromkeys(row["duplicates"], 1)
            run[str(number)] = {key: 30.0 - rank for rank, key in enumerate(row["ranking"])}
    expected = ranx.evaluate(ranx.Qrels(qrels), ranx.Run(run), list(RANX_NAMES.values()))
    actual = compute_metrics(rows)
    assert {ranx_name: actual[name] for name, ranx_name in RANX_NAMES.items()} == pytest.approx(expected)


def test_alarm_rates_match_a_manual_calculation():
    cases = [(["a"], True), (["b"], True), (["a"], False), ([], True), ([], False), ([], False), ([], False)]
    actual = compute_metrics(
        [{"ranking": ["a", "b"], "duplicates": keys, "alarm": alarm} for keys, alarm in cases]
    )
    assert (actual["detected"], actual["false_alarms"]) == pytest.approx((1 / 3, 1 / 4))
