"""Wiki markup and ADF of one document must give the same text."""

import json
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugmill import formats
from bugmill.formats.jira.adf import convert_adf_to_text
from bugmill.formats.jira.wiki_markup import convert_wiki_to_text
from tests.formats.samples import encode_json, make_jira_issue

URL = "https://example.org/a_b_/-c-?d=1"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("h2. Steps\r\n\r\nbq. Quoted\r\n----\r\nEnd", "Steps\nQuoted\nEnd"),
        ("*a* _b_ -c- +d+ ^e^ ~f~ *_g h_*, x^2^ in{*}side{*}", "a b c d e f g h, x2 inside"),
        ("*a**_b_* ??Author??", "ab \N{EM DASH} Author"),
        ("{{*a* [b] \\_}} {{{}c{}}} {{f({})}} {{{d}}}", "*a* [b] \\_ c f({}) {d}"),
        ("{code:java}\n  a *b*\n\n{quote}\n{code}after", "  a *b*\n\n{quote}\nafter"),
        ("{code:title=A.java|borderStyle=solid}a{code}", "A.java\na"),
        ("{noformat}* unclosed", "* unclosed"),
        ("{panel:title=Note|bgColor=#fff}\n{color:red}*a*{color}\n{panel}", "Note\na"),
        ("* a\n** b\n*# c\n- d\n # e", "a\nb\nc\nd\ne"),
        ("||a||b|| \n|[c|https://x.org]|* d\n* e|\nafter", "a | b\nc (https://x.org) | d\ne\nafter"),
        ("|a|b\n|c|d", "a | b\nc | d"),
        (f"[{URL}] [{URL}|{URL}|smart-link] *{URL}*", f"{URL} {URL} {URL}"),
        ("[mailto:a@example.org]", "a@example.org (mailto:a@example.org)"),
        ("[[1] *a*|https://x.org|tip]", "[1] a (https://x.org)"),
        ("[~accountid:1:a-b-] [~accountid:2]", "[~accountid:1:a-b-] [~accountid:2]"),
        ('a\n!b c.png|width=1,alt="b"!\n[^d.log]\n!https://x.org/e.png!', "a\nhttps://x.org/e.png"),
        ("(/) ok :) \\(x)", ":check_mark: ok \N{SLIGHTLY SMILING FACE} (x)"),
        ("\\*a\\* \\[~b] \\{code} \\!c.png\\! &#92; d\\\\ e", "*a* [~b] {code} !c.png! \\ d\ne"),
        ("{adf}[{adf}", "["),
    ],
)
def test_markup_is_converted(markup, expected):
    assert convert_wiki_to_text(markup) == expected


@pytest.mark.parametrize(
    "text",
    [
        "snake_case_name, __init__ and _private",
        "run --dry-run -v -x on *.py and *.txt",
        "2 * 3 - 1 + a[i] in C++ and C++, f(x) is O(n)",
        "C:\\Users\\me and \\\\server\\share",
        "[INFO] {name} [a|b] a | b",
        "It fails! See main.py! Why?? What??",
        "git diff HEAD~1 HEAD~2",
        "null \x000\x00 byte",
    ],
)
def test_plain_text_is_unchanged(text):
    assert convert_wiki_to_text(text) == text


class Rendering(NamedTuple):
    node: dict
    markup: str


def make_node(node_type, children=(), **attributes):
    return {"type": node_type, "attrs": attributes, "content": [child.node for child in children]}


def render_text(text, markup, *marks):
    return Rendering({"type": "text", "text": text, "marks": list(marks)}, markup)


def render_parent(node_type, children, separator, prefix="", suffix="", **attributes):
    markup = separator.join(child.markup for child in children)
    return Rendering(make_node(node_type, children, **attributes), f"{prefix}{markup}{suffix}")


DELIMITERS = {"strong": "*", "em": "_", "strike": "-", "underline": "+", "subsup": "^"}
PHRASES = st.lists(
    st.sampled_from(["pump", "größe", "v1.2", "max_size", "read-only", "a/b", "水", "it's"]),
    min_size=1,
    max_size=3,
).map(" ".join)
CODE = st.text("ab *_|[]!#-\\\n", min_size=1, max_size=12)
ATOMS = [
    Rendering(make_node("mention", id="5:a-b", text="@Name"), "[~accountid:5:a-b]"),
    Rendering(make_node("inlineCard", url=URL), f"[{URL}|{URL}|smart-link]"),
    Rendering(make_node("inlineCard", url="https://x.org/browse/APP-2#icft=APP-2"), "APP-2"),
    Rendering(make_node("emoji", id="atlassian-warning", shortName=":warning:"), "(!)"),
    Rendering(make_node("emoji", id="atlassian-check_mark", shortName=":check_mark:"), ":check_mark:"),
    Rendering(make_node("emoji", id="1f609", shortName=":wink:", text="😉"), ";)"),
    Rendering(make_node("emoji", id="1f609", shortName=":wink:", text="😉"), "😉"),
    Rendering(make_node("date", timestamp="1704067200000"), "{{2024-01-01}}"),
    Rendering(make_node("status", text="On hold"), "{color:#97A0AF}*[ ON HOLD ]*{color}"),
    Rendering(make_node("mediaInline", id="1"), "[^trace.log]"),
    *(render_text(character, f"\\{character}") for character in "*_[]{}!|-#"),
]
LEAF_BLOCKS = [
    Rendering(make_node("rule"), "----"),
    Rendering(make_node("blockCard", url=URL), f"[{URL}|{URL}|smart-card]"),
    Rendering(make_node("media", type="file", id="1", alt="a.png"), '!a.png|width=9,alt="a.png"!'),
    Rendering(make_node("media", type="external", url=URL), f"!{URL}|thumbnail!"),
]


@st.composite
def generate_marked_text(draw):
    text = markup = draw(PHRASES)
    marks = []
    for name in draw(st.lists(st.sampled_from([*DELIMITERS, "textColor"]), unique=True, max_size=3)):
        marks.append({"type": name})
        delimiter = DELIMITERS.get(name)
        markup = f"{delimiter}{markup}{delimiter}" if delimiter else f"{{color:#ff5630}}{markup}{{color}}"
    if draw(st.booleans()):
        marks.append({"type": "link", "attrs": {"href": URL}})
        markup = f"[{markup}|{URL}]"
    return render_text(text, markup, *marks)


@st.composite
def generate_paragraph(draw, node_type="paragraph", prefix=""):
    monospace = CODE.filter(lambda code: "\n" not in code).map(
        lambda code: render_text(code, f"{{{{{code}}}}}", {"type": "code"})
    )
    inlines = st.one_of(generate_marked_text(), monospace, st.sampled_from(ATOMS))
    separators = st.sampled_from([render_text(" ", " "), Rendering(make_node("hardBreak"), "\n")])
    children = [draw(inlines)]
    for inline in draw(st.lists(inlines, max_size=3)):
        children += [draw(separators), inline]
    return render_parent(node_type, children, "", prefix)


@st.composite
def generate_code_block(draw):
    code = draw(CODE)
    prefix, suffix = draw(st.sampled_from([("{noformat}", "{noformat}"), ("{code:go}\n", "\n{code}")]))
    return render_parent("codeBlock", [render_text(code, code)], "", prefix, suffix)


@st.composite
def generate_list(draw, parent_marker=""):
    marker = parent_marker + draw(st.sampled_from("*#"))
    items = []
    for content in draw(st.lists(generate_paragraph() | generate_code_block(), min_size=1, max_size=2)):
        nested = [draw(generate_list(marker))] if len(marker) < 3 and draw(st.booleans()) else []
        items.append(render_parent("listItem", [content, *nested], "\n", f"{marker} "))
    return render_parent("bulletList" if marker.endswith("*") else "orderedList", items, "\n")


@st.composite
def generate_table(draw):
    contents = st.lists(generate_paragraph() | generate_code_block() | generate_list(), max_size=2)
    rows = []
    for node_type, separator in (("tableHeader", "||"), ("tableCell", "|")):
        cells = [
            render_parent(node_type, blocks, "\n", "" if blocks else " ")
            for blocks in draw(st.lists(contents, min_size=1, max_size=2))
        ]
        rows.append(render_parent("tableRow", cells, separator, separator, separator))
    return render_parent("table", rows, "\n")


SIMPLE_BLOCKS = st.one_of(
    generate_paragraph(),
    generate_paragraph("heading", "h3. "),
    generate_code_block(),
    generate_list(),
    st.sampled_from(LEAF_BLOCKS),
)


@st.composite
def generate_container(draw):
    children = draw(st.lists(SIMPLE_BLOCKS, min_size=1, max_size=2))
    layout = make_node("layoutSection", children)
    renderings = [
        render_parent("blockquote", children, "\n\n", "{quote}", "{quote}"),
        render_parent("panel", children, "\n\n", "{panel:bgColor=#deebff}\n", "\n{panel}"),
        render_parent("expand", children, "\n", "*Details*\n\n", title="Details"),
        Rendering(layout, f"{{adf:display=block}}\n{json.dumps(layout)}\n{{adf}}"),
    ]
    return draw(st.sampled_from(renderings))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(SIMPLE_BLOCKS | generate_table() | generate_container(), min_size=1, max_size=3))
@pytest.mark.slow
def test_both_renderings_of_a_document_give_equal_text(blocks):
    document = render_parent("doc", blocks, "\n\n")
    assert convert_wiki_to_text(document.markup) == convert_adf_to_text(document.node)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"*_^|[]!\\\n\x00 1", "{{", "}}", "{code", "{quote}", ":title=", "}", URL])))
@pytest.mark.slow
def test_malformed_markup_loses_no_surrounding_text(tokens):
    text = convert_wiki_to_text(f"first\n\n{''.join(tokens)}\n\nlast")
    assert text.startswith("first\n")
    assert text.endswith("\nlast")


@pytest.mark.parametrize(
    ("description", "api_version", "expected"),
    [
        ({"type": "doc", "content": []}, 2, "Steps\nrun"),
        (None, 3, "Steps\nrun"),
        (None, 2, "h2. Steps\n\n{{run}}"),
        ("h2. Edited", 2, "h2. Steps\n\n{{run}}"),
    ],
)
def test_changelog_is_converted_only_if_the_fields_are_adf(description, api_version, expected):
    items = [{"field": field, "fromString": "h2. Steps\n\n{{run}}"} for field in ("description", "summary")]
    issue = make_jira_issue(
        description=description,
        changelog={"histories": [{"created": "2020-03-02T00:00:00Z", "items": items}]},
    )
    issue["self"] = f"https://jira.example.org/rest/api/{api_version}/issue/1001"
    changes = formats.parse_report_version("jira", "site", encode_json(issue)).report.changes
    assert [change.old for change in changes] == [expected, "h2. Steps\n\n{{run}}"]
