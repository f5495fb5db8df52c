import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugmill.text import analyzers, stack_traces

TRACE_FRAGMENTS = [
    *("at ", "org.", "a.b", ".", "Foo", "(", " ", "\n"),
    *("#1 ", "run", 'File "x", line 3, in ', "0x1 in "),
]


def test_english_analyzer_stems_and_drops_stop_words():
    assert analyzers.analyze_english("The NameNodes crashed_on restarting") == ["namenod", "crash", "restart"]


def test_subword_analyzer_splits_identifiers_and_drops_packages():
    assert analyzers.analyze_subwords("org.demo.io.BlockReaders fail") == ["block", "reader", "fail"]


def test_identifier_analyzer_keeps_names_and_their_code_like_parts():
    expected = ["dfs.blocksize", "blocksize", "hdfs-42", "404"]
    assert analyzers.analyze_identifiers("Set dfs.blockSize as in HDFS-42 or get a 404") == expected


def test_character_ngrams_ignore_case_and_spacing():
    assert analyzers.analyze_character_ngrams("Log in!", 4) == ["logi", "ogin"]


def test_embedding_normalization_drops_noise_and_splits_identifiers():
    text = "{code}org.demo.io.BlockReader fails 2020-01-02\n\tat a.B.c(B.java:1)\nsee https://example.org/x"
    assert analyzers.normalize_for_embedding(text) == "Block Reader fails see"


def test_frame_functions_are_found_in_java_python_and_gdb_traces():
    text = (
        '\tat org.demo.Main.run(Main.java:7)\n  File "app.py", line 3, in load\n#0  0x1f in io::read (fd=3)'
    )
    assert stack_traces.find_frame_functions(text) == ["Main.run", "load", "io::read"]


@given(st.lists(st.sampled_from(TRACE_FRAGMENTS), max_size=14).map("".join))
def test_prefilters_never_skip_a_frame_or_package(fragment):
    for template in ("{}", "{} at a.Foo.run(", "#1 run({}", 'File "x", line 3, in f{}', "a.b.C{}"):
        text = template.format(fragment)
        assert stack_traces.remove_frames(text) == stack_traces.FRAME_PATTERN.sub(" ", text)
        assert stack_traces.remove_packages(text) == stack_traces.PACKAGE_PATTERN.sub("", text)


@pytest.mark.parametrize("reference", ["APP-51", "bug 51", "#51"])
def test_find_report_references_ignores_a_reference_that_the_limit_cuts(reference):
    text = f"APP-1 {reference} APP-2"
    end = text.index(" APP-2")
    assert analyzers.find_report_references(text, end - 1) == ["APP-1"]
    assert analyzers.find_report_references(text, end) == ["APP-1", "APP-51" if "-" in reference else "51"]


def test_find_report_references_ignores_a_longer_word_that_the_limit_cuts():
    assert analyzers.find_report_references("APP-5x", len("APP-5")) == []
