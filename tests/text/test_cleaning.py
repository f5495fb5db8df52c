"""Removing code, URLs and paths."""

import pytest

from bugmill.text.tokens import Tokenizer


@pytest.mark.parametrize(
    "removed",
    [
        "https://example.org/a?b=c",
        "www.example.org/x",
        "/usr/lib/libfoo.so",
        r"C:\Users\dev01\a.txt",
        "browser/base/content",
        "src/main.c",
        "{code:java}\nint a\n{code}",
        "```\nx = 1\n```",
        "at org.example.Disk$1.run(Disk.java:42)",
        "\nif (a) {\n  b = c(d);\n}\n",
        "\n#3 0x4005 in main () at a.c:4\n",
    ],
)
def test_cleaning_removes_code_urls_and_paths_but_not_prose(removed):
    words = Tokenizer(clean=True)(f"Read and/or write fails! {removed} (at times); see above")
    assert " ".join(words) == "read and or write fails at times see above"


@pytest.mark.parametrize(
    "prose", ["<code> loses its font", 'File "Save as" crashes', "#1 crash in the toolbar"]
)
def test_cleaning_keeps_prose_that_only_begins_like_code(prose):
    assert Tokenizer(clean=True)(prose) == Tokenizer()(prose)
