"""The word tokenizer."""

from bugmill.text.tokens import MAX_CHARACTERS, Tokenizer, split_subwords, split_words_and_symbols


def test_tokenizer_splits_lowercases_filters_and_truncates():
    text = "The NameNode.java:42 is_down — größer 日本"
    assert Tokenizer()(text) == ["the", "namenode", "java", "42", "is", "down", "größer", "日", "本"]
    assert Tokenizer(max_tokens=4, drop_stop_words=True)(text) == ["namenode", "java", "42", "down"]
    assert len(Tokenizer()("a " * MAX_CHARACTERS)) == MAX_CHARACTERS / 2


def test_split_subwords_splits_at_capitals_digits_and_underscores():
    assert (
        split_subwords("getURLs2 parseHTTPHeader is_down") == "get UR Ls 2 parse HTTP Header is down".split()
    )


def test_split_words_and_symbols_keeps_case_symbols_and_newlines():
    assert split_words_and_symbols("Disk.run()\nx_1") == ["Disk", ".", "run", "(", ")", "\n", "x", "_", "1"]
