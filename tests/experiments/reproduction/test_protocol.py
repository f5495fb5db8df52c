import math
import re

import pytest

from bugmill.experiments.reproduction.plan import create_plan
from bugmill.experiments.reproduction.protocol import load_protocol
from bugmill.experiments.reproduction.runner import validate_methods

STUDIES = ("triage", "duplicates")


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_every_method_is_a_valid_configuration(study):
    plan = create_plan(study)
    validate_methods(plan, list(plan.protocol.methods), device=None)
    assert {experiment.method for experiment in plan.list_experiments()} <= plan.protocol.methods.keys()


@pytest.mark.parametrize("study", STUDIES)
def test_quick_methods_cover_every_table_and_condition(study):
    plan = create_plan(study, quick=True)
    experiments = set(plan.list_experiments())
    method_lists = [
        methods for datasets in plan.protocol.quick_methods.values() for methods in datasets.values()
    ]
    assert len(experiments) == sum(map(len, method_lists))
    for table in plan.protocol.tables:
        covered = experiments.intersection(table.iterate_experiments())
        assert {experiment.condition for experiment in covered} == set(table.conditions)


@pytest.mark.parametrize("study", STUDIES)
def test_published_results_refer_to_rows_of_their_table(study):
    for table in load_protocol(study).tables:
        for dataset, results in table.published_results.items():
            assert dataset in table.datasets
            assert results.keys() <= set(table.methods)


@pytest.mark.slow
@pytest.mark.integration
def test_published_triage_results_match_the_paper(shared):
    paper = (shared / "papers/zaidi-2020-bug-fixers.txt").read_text("utf-8")
    for number, table in enumerate(load_protocol("triage").tables[:4], 4):
        table_text = re.search(rf"TABLE {number}\. The.*?\n\n(.*?)\n\n", paper, re.DOTALL)[1]
        scale = 100 if number == 7 else 1  # Table 7 is not in percent.
        expected = [float(cell) * scale for cell in re.findall(r"\| (\d+\.\d+) ", table_text)]
        rows = [row for results in table.published_results.values() for row in results.values()]
        assert [value for row in rows for value in row if not math.isnan(value)] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.integration
def test_published_duplicate_results_match_the_paper(shared):
    paper = (shared / "papers/xie-2018-duplicates.txt").read_text("utf-8").lower()
    protocol = load_protocol("duplicates")
    table_5, table_6 = protocol.tables[:2]

    def format_paper_row(table, dataset, methods):
        results = table.published_results[dataset]
        cells = [f"{results[method][index] / 100:.3f}" for index in (0, 1) for method in methods]
        return "\t".join([dataset, *cells])

    for dataset in protocol.datasets:
        assert format_paper_row(table_5, dataset, ["siamese", "dbr"]) in paper
        for model in ("siamese", "dbr"):
            methods = [f"{model}-{embedding}" for embedding in ("random", "glove", "word2vec")]
            assert format_paper_row(table_6, dataset, methods) in paper
