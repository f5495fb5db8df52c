import json

import pytest

from bugmill import build
from bugmill.datasets.synthetic import generate_reports
from bugmill.snapshot import SPLITS
from tests.report_factories import store_reports

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return store_reports(tmp_path_factory.mktemp("build") / "warehouse", generate_reports(1200))


def test_build_options_and_a_recipe_file_give_the_same_hash(warehouse, tmp_path, cli):
    (tmp_path / "aliases.toml").write_text('dev01 = "dev02"\n')
    text = 'projects = ["ALPHA"]\ntest_from = 2020-01-01\nmin_fixes = 50\naliases = "aliases.toml"\n'
    (tmp_path / "recipe.toml").write_text(text, encoding="utf-8-sig")
    snapshot = build("triage", warehouse, tmp_path / "a", recipe=tmp_path / "recipe.toml", min_fixes=0)
    flags = ["--project", "ALPHA", "--test-from", "2020-01-01T01:00+01:00", "--min-fixes", 0, "--json"]
    result = cli(
        "build",
        "triage",
        "-w",
        warehouse,
        "--out",
        tmp_path / "b",
        "--aliases",
        tmp_path / "aliases.toml",
        *flags,
    )
    assert json.loads(result.stdout)["hash"] == snapshot.hash
    assert snapshot.manifest["test_from"] == "2020-01-01T00:00:00+00:00"
    assert not any("dev01" in snapshot.read(split)["fixer"].to_pylist() for split in SPLITS)


def test_build_warns_of_unused_aliases(warehouse, tmp_path, cli):
    (tmp_path / "aliases.toml").write_text('DEV01 = "dev02"\nmistyped = "dev02"')
    aliases = ("--aliases", tmp_path / "aliases.toml")
    result = cli("build", "triage", "-w", warehouse, "--out", tmp_path / "snapshot", *aliases)
    assert "match no login in scope: 1, such as mistyped." in result.stderr


def test_build_exits_with_2_for_invalid_ratios(warehouse, tmp_path, cli):
    result = cli("build", "triage", "-w", warehouse, "--out", tmp_path / "snapshot", "--ratios", "70,30")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
