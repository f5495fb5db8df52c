from bugmill.experiments.reproduction.plan import create_plan


def test_supplied_weights_replace_the_stand_in(tmp_path):
    vectors_file = tmp_path / "glove.txt"
    plan = create_plan("triage", weight_paths={"glove": str(vectors_file)})
    titles = [plan.get_missing_weights_title(method) for method in ("glove", "elmo", "lee")]
    assert titles == [None, "ELMo", None]
    assert plan.build_method_entries("glove-batch-50")["embeddings"] == f"glove:{vectors_file}"


def test_build_method_entries_applies_dataset_settings_only_to_their_dataset():
    plan = create_plan("duplicates")
    assert plan.build_method_entries("dbr", "hadoop")["settings"] == {"heights": [[3, 4, 5]]}
    assert "settings" not in plan.build_method_entries("dbr", "hdfs")
    assert plan.build_method_entries("dbr-random", "hdfs")["embeddings"] == "random"
