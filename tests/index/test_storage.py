"""Saving is incremental, private and atomic, and damage is detected."""

import json
import os
import shutil

import numpy as np
import pytest

from bugmill.errors import FormatError
from bugmill.index import (
    EventBatch,
    EventLog,
    InvertedIndex,
    VectorIndex,
    encode_documents,
    open_index,
    save_index,
)
from bugmill.index.documents import hash_terms
from bugmill.index.storage import MANIFEST_NAME, find_merge_start


def save_vectors(directory, row_count=12):
    index = VectorIndex(2)
    index.append(np.ones((row_count, 2)))
    save_index(directory, {"vectors": index.to_state()})
    return index


def open_vectors(directory):
    return VectorIndex.from_state(open_index(directory)["vectors"])


def test_saving_an_append_keeps_the_existing_segment_file(tmp_path):
    save_vectors(tmp_path)
    [original] = tmp_path.glob("*.segment")
    modified = original.stat().st_mtime_ns
    index = open_vectors(tmp_path)
    index.append(np.zeros((1, 2)))
    save_index(tmp_path, {"vectors": index.to_state()})
    assert original.stat().st_mtime_ns == modified
    assert (len(list(tmp_path.glob("*.segment"))), len(open_vectors(tmp_path))) == (2, 13)


def test_files_are_owner_only_and_arrays_are_read_only_maps(tmp_path):
    save_vectors(tmp_path / "index")
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))
    [segment] = open_index(tmp_path / "index")["vectors"].segments["vectors"]
    assert not segment.arrays["vectors"].flags.writeable


@pytest.mark.parametrize("failing_call", range(3))
def test_an_interrupted_save_leaves_the_old_or_the_new_index(tmp_path, monkeypatch, failing_call):
    index, calls = save_vectors(tmp_path, 4), iter(range(9))
    index.append(np.zeros((4, 2)))

    def fail_once(descriptor):
        if next(calls) == failing_call:
            raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(OSError, match="No space"):
        save_index(tmp_path, {"vectors": index.to_state()})
    assert len(open_vectors(tmp_path)) == (8 if failing_call == 2 else 4)
    save_index(tmp_path, {"vectors": index.to_state()})
    assert (len(open_vectors(tmp_path)), len(list(tmp_path.glob("*.segment")))) == (8, 1)


def test_an_open_index_survives_a_later_save(tmp_path):
    writer = save_vectors(tmp_path)
    reader = open_vectors(tmp_path)
    writer.remove([3])
    save_index(tmp_path, {"vectors": writer.to_state()})
    assert reader.get_vectors(np.array([3])).tolist() == [[1, 1]]
    assert open_vectors(tmp_path).get_vectors(np.array([3])).tolist() == [[0, 0]]


@pytest.mark.parametrize("pattern", ["*.segment", MANIFEST_NAME])
@pytest.mark.parametrize("damage", ["delete", "truncate", "empty", "overwrite"])
def test_damage_is_detected(tmp_path, pattern, damage):
    save_vectors(tmp_path)
    [path] = tmp_path.glob(pattern)
    content = path.read_bytes()
    overwritten = content.replace(b"[12, 2]", b"[11, 2]").replace(b"\x80", b"\x81")
    if damage == "delete":
        path.unlink()
    else:
        path.write_bytes({"truncate": content[:-9], "empty": b"", "overwrite": overwritten}[damage])
    with pytest.raises(FormatError, match="missing or damaged"):
        open_index(tmp_path)


def test_a_copied_index_opens(tmp_path):
    save_vectors(tmp_path / "original")
    shutil.copytree(tmp_path / "original", tmp_path / "copy", copy_function=shutil.copyfile)
    assert len(open_vectors(tmp_path / "copy")) == 12


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / MANIFEST_NAME).write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FormatError, match="upgrade bugmill"):
        open_index(tmp_path)


def test_a_removed_report_leaves_no_key_actor_or_term_on_disk(tmp_path):
    log, terms = EventLog(["activity"]), InvertedIndex(1)
    log.append_reports(["PUBLIC-1", "SECRET-2"], [1, 2])
    log.append_events("activity", EventBatch([3], [1], actors=["informant"]))
    terms.append(encode_documents([lambda word: ([word], [])], ["crash", "exploit"]))
    secrets = [b"SECRET-2", b"informant", hash_terms(["exploit"], 0).tobytes()]

    def find_saved_secrets():
        save_index(tmp_path, {"log": log.to_state(), "terms": terms.to_state()})
        content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
        return [secret for secret in secrets if secret in content]

    assert find_saved_secrets() == secrets
    log.remove_reports([1])
    terms.remove([1])
    assert find_saved_secrets() == []


def test_merge_policy_keeps_the_segment_count_logarithmic():
    sizes = []
    for _ in range(5000):
        sizes.append(1)
        start = find_merge_start(sizes)
        sizes[start:] = [sum(sizes[start:])]
        assert len(sizes) <= 5
