"""The `text` model."""

import pytest
import torch

import bugmill
from bugmill.models.triage.labels import Labels
from bugmill.models.triage.text import KernelTextModel, KernelTextSettings
from tests.labeled_texts import make_labeled_texts

CPU = torch.device("cpu")


TEXTS, FIXERS = make_labeled_texts(96, 0)
TEST_TEXTS, TEST_FIXERS = make_labeled_texts(24, 1)


def fit_model(texts=TEXTS, fixers=FIXERS, device=CPU, **settings):
    return KernelTextModel.fit_texts(
        texts, Labels.from_fixers(fixers), KernelTextSettings(**settings), 0, device
    )


def rank_test_texts(model):
    return model.rank([{"summary": text} for text in TEST_TEXTS], None)


@pytest.fixture(scope="module")
def partitioned_model():
    return fit_model(block_size=40)


@pytest.mark.slow
def test_partitioned_model_predicts_the_fixers_and_restores(partitioned_model):
    rankings = rank_test_texts(partitioned_model)
    assert len(partitioned_model.regressors) > 1
    assert [ranking.people[0] for ranking in rankings] == TEST_FIXERS
    assert [sum(ranking.scores) for ranking in rankings] == pytest.approx([1] * len(TEST_TEXTS))
    assert rank_test_texts(KernelTextModel.restore(partitioned_model.export_state(), None)) == rankings


@pytest.mark.slow
def test_fit_texts_does_not_depend_on_row_order(partitioned_model):
    assert rank_test_texts(fit_model(TEXTS[::-1], FIXERS[::-1], block_size=40)) == rank_test_texts(
        partitioned_model
    )


def test_fit_texts_accepts_one_report_per_fixer_and_rejects_empty_texts():
    model = fit_model(["disk full", "font size", ""], ["dev01", "dev02", "dev03"])
    assert model.rank([{"summary": "font"}])[0].people[0] == "dev02"
    with pytest.raises(bugmill.NotEnoughDataError, match="no words"):
        fit_model(["...", ""], ["dev01", "dev02"])


@pytest.mark.slow
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_training_matches_the_cpu(partitioned_model):
    for actual, expected in zip(
        rank_test_texts(fit_model(device=torch.device("cuda"), block_size=40)),
        rank_test_texts(partitioned_model),
        strict=True,
    ):
        assert actual.scores == pytest.approx(expected.scores, abs=0.01)
