import pytest

from bugmill import UsageError, build
from bugmill.datasets.recipe import load_recipe, read_built_in_recipes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("min_fix = 3", "unknown field `min_fix`"),
        ("min_fixes = -1", "min_fixes"),
        ("split = 'sideways'", "sideways"),
        ("ratios = [0, 10, 20]", "above zero"),
        ("ratios = [nan, 10, 20]", "ratios"),
        ("test_from = 'soon'", "not a date"),
        ("split = 'random'\ntest_from = 2020-01-01", "time split"),
        ("negatives = 'hard'", "does not apply to triage"),
        ("task = 'pairs'", "recipe for pairs"),
        ("aliases = {a = 1}", "aliases"),
        ("aliases = {a = 'b', b = 'a'}", "cycle"),
        ("aliases = {a = 'B', b = 'A'}", "cycle"),
        ("aliases = {a = 'b', A = 'c'}", "two people"),
        ("aliases = {a = ' '}", "is empty"),
        ("aliases = 'missing.toml'", "no alias file"),
        ("folds = 5", "kfold"),
        ("= =", "not valid TOML"),
    ],
)
def test_load_recipe_explains_an_invalid_recipe(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_recipe(tmp_path / "recipe.toml", "triage")


@pytest.mark.parametrize("heading", ["", "[aliases]"])
def test_load_recipe_normalizes_case_types_and_aliases(tmp_path, heading):
    (tmp_path / "aliases.toml").write_text(f'{heading}\ndev.one = " dev1"\n"dev.two " = "dev2"')
    text = 'task = "Triage"\nsplit = "KFOLD"\nmin_fixes = "10"\naliases = "aliases.toml"'
    (tmp_path / "recipe.toml").write_text(text)
    clean = load_recipe(
        None, "triage", split="kfold", min_fixes=10, aliases={"dev.one": "dev1", "dev.two": "dev2"}
    )
    assert load_recipe(tmp_path / "recipe.toml", "triage") == clean


@pytest.mark.parametrize("name", read_built_in_recipes())
def test_built_in_recipes_name_their_tracker_and_scope(name):
    recipe = load_recipe(name)
    assert recipe.title
    assert recipe.tracker.startswith("https://")
    assert recipe.projects or recipe.filed_before


@pytest.mark.parametrize(
    ("task", "settings"),
    [("pairs", {"split": "ordered"}), ("triage", {"distinct_texts": True}), ("triage", {"repeats": 2})],
)
def test_build_refuses_settings_that_do_not_apply_to_the_split(tmp_path, task, settings):
    with pytest.raises(UsageError, match="belongs to"):
        build(task, tmp_path / "warehouse", tmp_path / "snapshot", **settings)
