"""Scans the default exports of real trackers for full names, with none of the export's matching code."""

import re

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from bugmill import build, export, import_
from bugmill.warehouse import Warehouse

pytestmark = [pytest.mark.slow, pytest.mark.integration]


MIN_ORIGINAL_NAME_COUNT = 30


PUNCTUATION_TO_SPACE = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))


def split_words(text):
    return text.lower().encode().translate(PUNCTUATION_TO_SPACE).split()


def read_texts(directory):
    """Return the distinct strings of every file."""
    texts = {file.read_text() for file in (directory / "README.md", directory / "export.json")}
    for file in directory.glob("*.parquet"):
        for column in pq.read_table(file).columns:
            values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
            if pa.types.is_string(values.type):
                texts.update(values.drop_null().unique().to_pylist())
    return texts


def find_full_names(directory, full_names):
    """Return the `full_names` that occur as whole words, in any letter case and whitespace."""
    names_by_word = {}
    for name in full_names:
        names_by_word.setdefault(max(split_words(name), key=len), []).append((name, set(split_words(name))))
    found = set()
    for text in read_texts(directory):
        words = set(split_words(text))
        for word in words & names_by_word.keys():
            for name, name_words in names_by_word[word]:
                if name not in found and name_words <= words:
                    pattern = r"\s+".join(map(re.escape, name.lower().split()))
                    if re.search(rf"(?<![^\W_]){pattern}(?![^\W_])", text.lower()):
                        found.add(name)
    return found


@pytest.mark.parametrize("dataset", ["qooxdoo-xml", "apache-jira"])
def test_no_full_name_is_exported(shared, tmp_path, dataset):
    warehouse, key_file = tmp_path / "warehouse", tmp_path / "key"
    import_(shared / "data" / dataset, warehouse)
    with Warehouse(warehouse).open_reader() as connection:
        rows = connection.execute("SELECT display_name FROM people WHERE display_name IS NOT NULL").fetchall()
    full_names = {name for (name,) in rows if len(name.split()) > 1}
    snapshot = build("triage", warehouse, tmp_path / "snapshot").path

    original = export(snapshot, tmp_path / "original", keep_names=True).path
    assert len(find_full_names(original, full_names)) > MIN_ORIGINAL_NAME_COUNT
    assert find_full_names(export(warehouse, tmp_path / "a", key_file=key_file).path, full_names) == set()
    warehouse.rename(tmp_path / "moved")
    assert find_full_names(export(snapshot, tmp_path / "b", key_file=key_file).path, full_names) == set()
