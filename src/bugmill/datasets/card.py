"""The dataset card: a README that both people and the Hugging Face hub can read."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from bugmill.common.escaping import escape_markdown
from bugmill.snapshot import SPLITS
from bugmill.tasks import TASKS

CARD_FILE = "README.md"
WAREHOUSE_TASK = "warehouse"
"""The `task` in the manifest of an exported warehouse."""
GENERATED_NOTE = "This dataset holds generated reports; scores on them say nothing about a real tracker."
RESTRICTED_NOTE = "Restricted reports and private comments were not left out; do not publish this dataset."

_ROW_DESCRIPTIONS = {
    **{task.name: task.row_description for task in TASKS.values()},
    WAREHOUSE_TASK: "A bugmill warehouse, with final values. A report is identified by `source` and `id`.",
}
_HUB_SPLIT_NAMES = {"valid": "validation"}
_HUB_CSV_OPTIONS = {"keep_default_na": False, "na_values": [""]}
"""Only an empty cell is missing: a summary may be "None" or "NaN"."""


def render_card(manifest: Mapping[str, Any], schemas: Mapping[str, pa.Schema]) -> str:
    """Return the card of the snapshot or export with `manifest`. `schemas` holds each table's, by path."""
    recipe = manifest.get("recipe", {})
    properties = {
        "Sources": ", ".join(manifest["sources"]),
        "Projects": ", ".join(manifest["projects"]),
        "Split": recipe.get("split"),
        "Validation from": manifest.get("valid_from"),
        "Test from": manifest.get("test_from"),
        "Folds": manifest.get("folds"),
        "Snapshot": manifest.get("snapshot") or manifest.get("hash"),
    }
    sections = [
        _render_front_matter(manifest["files"], schemas),
        f"# {escape_markdown(recipe.get('title') or 'Bug reports: ' + manifest['task'])}",
        _ROW_DESCRIPTIONS[manifest["task"]].format_map(manifest),
        "\n".join(f"- {name}: {escape_markdown(value)}" for name, value in properties.items() if value),
        "## Limits",
        "\n".join(f"- {escape_markdown(note)}" for note in manifest["notes"]),
        "The reports belong to their authors. Check the tracker's terms before you share them.",
        "## Files",
        _render_count_table(
            "File", "Rows", ((name, file["rows"]) for name, file in manifest["files"].items())
        ),
    ]
    if manifest.get("dropped"):
        sections += ["## Left out", _render_count_table("Reason", "Rows", manifest["dropped"].items())]
    for heading, member in (("Replaced with pseudonyms", "replaced"), ("Withheld by the export", "withheld")):
        if manifest.get(member):
            counts = ((kind.replace("_", " "), count) for kind, count in manifest[member].items())
            sections += [f"## {heading}", _render_count_table("Kind", "Count", counts)]
    if recipe:
        settings = (f"    {name}: {json.dumps(value)}" for name, value in recipe.items())
        sections += ["## Recipe", "\n".join(settings)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _render_front_matter(files: Mapping[str, Any], schemas: Mapping[str, pa.Schema]) -> str:
    """Return YAML with a hub configuration for each fold's splits and each other table. The first is default.

    Types are explicit, because a loader would infer different ones for each split of a CSV or JSON file.
    """
    configs: dict[str, dict[str, Any]] = {}
    dataset_infos: dict[str, dict[str, Any]] = {}
    paths = [PurePosixPath(name) for name in schemas if files[name]["rows"]]
    paths.sort(key=lambda path: (path.stem not in SPLITS, path.stem != "reports", path.parent))
    for path in paths:
        name, split = path.stem, "train"
        if path.stem in SPLITS:
            name = f"fold{path.parent.name}" if path.parent.name else "default"
            split = _HUB_SPLIT_NAMES.get(path.stem, path.stem)
        if name not in configs:
            options = _HUB_CSV_OPTIONS if path.suffix == ".csv" else {}
            configs[name] = {"config_name": name, "default": not configs, "data_files": [], **options}
        configs[name]["data_files"].append({"split": split, "path": str(path)})
        dataset_infos[name] = {
            "config_name": name,
            "features": list(map(_describe_feature, schemas[str(path)])),
        }
    lines = ["tags: [bug-reports, bugmill]"]
    for heading, entries in (("configs", configs), ("dataset_info", dataset_infos)):
        lines += [f"{heading}:", *(f"- {json.dumps(entry)}" for entry in entries.values())]
    return "\n".join(["---", *lines, "---"])


def _describe_feature(field: pa.Field) -> dict[str, str]:
    if pa.types.is_list(field.type):
        return {"name": field.name, "list": "string"}
    return {"name": field.name, "dtype": str(field.type)}


def _render_count_table(name_heading: str, count_heading: str, rows: Iterable[tuple[str, int]]) -> str:
    lines = [f"| {name_heading} | {count_heading} |", "|---|--:|"]
    return "\n".join(lines + [f"| {name} | {count:,} |" for name, count in rows])
