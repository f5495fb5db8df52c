import json

import pytest

from bugmill import UsageError, build
from tests.datasets.directories import read_files


@pytest.mark.slow
def test_rebuild_is_idempotent_repairs_damage_and_refuses_another_snapshot(generated_warehouse, tmp_path):
    first = build("triage", generated_warehouse, tmp_path / "snapshot", split="random")
    before, written = read_files(first.path), (first.path / "train.parquet").stat().st_mtime_ns
    assert (
        build("triage", generated_warehouse, first.path, split="random", ratios=(70, 10, 20), seed=0) == first
    )
    with pytest.raises(UsageError, match="different snapshot"):
        build("triage", generated_warehouse, first.path, split="random", seed=1)
    assert (first.path / "train.parquet").stat().st_mtime_ns == written
    (first.path / "test.parquet").write_text("damaged")
    build("triage", generated_warehouse, first.path, split="random")
    assert read_files(first.path) == before
    assert str(tmp_path) not in json.dumps(first.manifest)


@pytest.mark.slow
def test_build_does_not_replace_other_files(generated_warehouse, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UsageError, match="other files"):
        build("triage", generated_warehouse, tmp_path)
    snapshots = [
        build("pairs", generated_warehouse, tmp_path, seed=seed, name_by_content=True) for seed in (0, 0, 1)
    ]
    assert {entry.name for entry in tmp_path.iterdir()} == {
        "notes.txt",
        *(f"pairs-{snapshot.hash[:12]}" for snapshot in snapshots),
    }
    assert snapshots[0].read("train") == snapshots[1].read("train") != snapshots[2].read("train")
