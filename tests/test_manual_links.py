import re

from tests.conftest import ROOT

RELATIVE_LINK = re.compile(r"\]\((?!http)([^)#]+)")


def test_every_relative_link_in_the_manual_names_an_existing_file():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [(page, link) for page in pages for link in RELATIVE_LINK.findall(page.read_text("utf-8"))]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
