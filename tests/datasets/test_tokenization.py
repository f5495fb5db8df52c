import pyarrow as pa

from bugmill.datasets.tokenization import normalize_texts, split_tokens


def test_tokens_are_lowercase_runs_of_letters_and_digits():
    texts = normalize_texts(pa.array([" Zoë's  get_URL2()\n", "?!"]))
    assert split_tokens(texts).to_pylist() == [["zoë", "s", "get", "url2"], [""]]
