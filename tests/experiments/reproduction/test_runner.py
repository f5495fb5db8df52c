import csv

import pytest

from bugmill import UsageError, reproduce
from tests.experiments.reproduction.data_files import SINGLE_RUN

pytestmark = pytest.mark.usefixtures("no_plots")


def read_table(result, name):
    return list(csv.DictReader((result.path / "report/tables" / f"{name}.csv").read_text().splitlines()))


@pytest.mark.slow
@pytest.mark.usefixtures("gensim")
def test_reproduce_reports_published_and_measured_results(data_directory, tmp_path):
    models = ["word2vec", "elmo", "svm"]
    result = reproduce("triage", data_directory, tmp_path, sets=["gcc"], models=models, **SINGLE_RUN)
    assert (result.complete, result.cells) == (True, 6)
    rows = {row["Method"]: row for row in read_table(result, "table-6")}
    assert [rows[name]["Top-1 paper"] for name in ("ELM", "SVM", "ELMo-CNN")] == ["63.3", "55.6", "62.45"]
    assert (rows["ELM"]["Ours is"], rows["ELM"]["Top-1 ours"]) == ("not run", "")
    assert rows["ELMo-CNN"]["Ours is"] == rows["Word2Vec-CNN"]["Ours is"] == "cnn (paper), skip-gram stand-in"
    means = result.sweep.comparison.means
    [svm_mean] = [mean for mean in means if mean.dataset == "GCC" and mean.variant.startswith("svm")]
    assert float(rows["SVM"]["Top-1 ours"]) == pytest.approx(100 * svm_mean.metrics["top_1"], abs=1e-3)
    for name in ("table-6", "table-6-full", "leaks-removed", "by-time", "significance"):
        for suffix in ("md", "csv", "tex"):
            assert "stand in for" in (tmp_path / "report/tables" / f"{name}.{suffix}").read_text()
    assert [row["Rows"] for row in read_table(result, "datasets")] == ["70", "60", "60"]
    omissions = {row["What"]: row["Why"] for row in read_table(result, "not-rerun")}
    assert omissions["Platform"] == "No file named like platform_data was supplied."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"study": "other"}, "no study"),
        ({"sets": ["gc"]}, "no dataset 'gc'"),
        ({"models": ["svn"]}, "no model 'svn'"),
        ({"sets": ["gcc"], "models": ["lee"]}, "No table"),
        ({"sets": ["netbeans"]}, "no file named like guo_netbeans"),
        ({"folds": 11}, "from 1 to 10"),
        pytest.param({"glove": "missing.txt"}, "no file or directory", marks=pytest.mark.slow),
        ({"study": "duplicates", "elmo": "weights.hdf5"}, "does not use elmo"),
        pytest.param({"device": "tpu"}, "no device", marks=pytest.mark.slow),
    ],
)
def test_reproduce_rejects_invalid_arguments_before_creating_output(
    data_directory, tmp_path, arguments, message
):
    with pytest.raises(UsageError, match=message):
        reproduce(**{"study": "triage", "data": data_directory, "out": tmp_path / "out"} | arguments)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.integration
def test_reproduce_duplicates_runs_each_kind_of_negative_and_reads_multipart_files(shared, tmp_path):
    arguments = {"sets": ["mapreduce", "spark"], "models": ["time-gap", "vsm"], "repeats": 2, "jobs": 1}
    result = reproduce("duplicates", shared / "data", tmp_path, **arguments)
    assert (result.complete, result.cells) == (True, 24)
    expected_files = {"MAPREDUCE.jsonl.gz", "spark_1011121314_1.csv.gz and 15 more"}
    assert {row["File"] for row in read_table(result, "datasets")} == expected_files
    rows = {(row["Dataset"], row["Method"]): row for row in read_table(result, "negatives")}

    def get_accuracy(dataset, method):
        return float(rows[dataset, method]["Accuracy ours"])

    assert get_accuracy("MapReduce", "Time gap alone") > 65
    assert get_accuracy("MapReduce, time-matched negatives", "Time gap alone") < 65
    assert get_accuracy("MapReduce", "VSM") > get_accuracy("MapReduce, hard negatives", "VSM")
    expected_mean = (get_accuracy("MapReduce", "VSM") + get_accuracy("Spark", "VSM")) / 2
    assert get_accuracy("Mean of the 2", "VSM") == pytest.approx(expected_mean, abs=1e-3)
    assert float(rows["Spark", "VSM"]["F1 ours low"]) < float(rows["Spark", "VSM"]["F1 ours high"])
