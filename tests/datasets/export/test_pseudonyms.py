import re
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bugmill.datasets.export.dictionary import find_project_terms
from bugmill.datasets.export.pseudonyms import Pseudonymizer

DISPLAY_NAMES = {
    "Orla Quennell": "oquennell",
    "Zoë Müller-Weiß": "zmw",
    "Tavish Okonjo [:tokonjo] (away until May)": "tavish@example.org",
    "Ingrid Falk [:falcon]": "ifalk",
    "Lei (Rudy) Xiang": "lxiang",
    "Vantongeren, Piet": "pvt",
    "Maren K. Oduya": "moduya",
    "Will Power": "wpower",
    "Bo Li": "boli7",
    "Ярослав Вершинин": "yarv",
    "欧阳明远": "oymy",
    "山田 花子": "hyamada",
    "Martin Oyelaran": "martin",
    "Kevin": "kvn",
    "Focus": "fcs",
}


LOGINS = [*DISPLAY_NAMES.values(), "master", "cutting", "mark@example.net", "ab", "static-max", "me"]


@pytest.fixture(scope="module")
def pseudonymizer():
    return Pseudonymizer(b"key", LOGINS, DISPLAY_NAMES)


def mask_pseudonyms(text):
    return re.sub("person-[0-9a-f]{12}", "X", text)


@pytest.mark.parametrize(
    ("template", "spelling", "login"),
    [
        ("Ask {}.", "Orla Quennell", "oquennell"),
        ("Ask {}'s team", "ORLA \t\n> quennell", "oquennell"),
        ("Ask {}", "Orla\N{NO-BREAK SPACE}Quennell", "oquennell"),
        ("Ask {}", "Orla&nbsp;Quennell", "oquennell"),
        ("To: {}; more", "Quennell, Orla", "oquennell"),
        ("https://example.org/~{}/x", "Orla%20Quennell", "oquennell"),
        ("C:\\Users\\{}\\src", "Orla Quennell", "oquennell"),
        ("patch_{}_v2.diff", "orla_quennell", "oquennell"),
        ("wiki/{}", "OrlaQuennell", "oquennell"),
        ("line\\n{}2", "Orla Quennell", "oquennell"),
        ("请{}看看", "Orla Quennell", "oquennell"),
        ("“{}”", "ZOË MÜLLER-WEISS", "zmw"),
        ("by {}!", "Zoe Muller-Weiss", "zmw"),
        ("by {}!", "Zoe Mueller-Weiss", "zmw"),
        ("by {}!", unicodedata.normalize("NFD", "Zoë Müller-Weiß"), "zmw"),
        ("?q={}&x", "Zo%C3%AB+M%C3%BCller-Wei%C3%9F", "zmw"),
        ("{} agrees", "Tavish Okonjo", "tavish@example.org"),
        ("({})", "Tavish Okonjo [:tokonjo] (away until May", "tavish@example.org"),
        ("ask :{}", "tokonjo", "tavish@example.org"),
        ("ask :{}", "falcon", "ifalk"),
        ("{} did", "Lei (Rudy) Xiang", "lxiang"),
        ("{} did", "Lei Xiang", "lxiang"),
        ("{} did", "Rudy Xiang", "lxiang"),
        ("{} did", "Piet Vantongeren", "pvt"),
        ("{} did", "Vantongeren, Piet", "pvt"),
        ("{} did", "Maren Oduya", "moduya"),
        ("{} did", "Oduya, Maren K", "moduya"),
        ("{} did", "will power", "wpower"),
        ("{} did", "will\N{EM SPACE}\N{NO-BREAK SPACE}power", "wpower"),
        ("{} did", "Power, Will", "wpower"),
        ("{} did", "Bo Li", "boli7"),
        ("{} написал", "ЯРОСЛАВ ВЕРШИНИН", "yarv"),
        ("请欧{}看看", "欧阳明远", "oymy"),
        ("{}看看", "欧阳 明远", "oymy"),
        ("/wiki/{}", "%E6%AC%A7%E9%98%B3%E6%98%8E%E8%BF%9C", "oymy"),
        ("担当は{}さん", "山田花子", "hyamada"),
        ("as {} suggests", "Kevin", "kvn"),
        ("as {} suggests", "martin", "martin"),
        ("Fix the build. ({})", "ab", "ab"),
        ("Result = SUCCESS\n{} : http://example.org", "ab", "ab"),
        ("branch fix-{}-2", "OQuennell", "oquennell"),
        ("see {} there", "static-max", "static-max"),
        ("mail {}.", "mark at example dot net", "mark@example.net"),
        ("mail {}.", "mark [at] example.net", "mark@example.net"),
    ],
)
def test_each_spelling_gets_the_pseudonym_of_its_login(pseudonymizer, template, spelling, login):
    assert pseudonymizer.replace_in_text(template.format(spelling)) == template.format(
        pseudonymizer.get_pseudonym(login)
    )


@pytest.mark.parametrize(
    "template",
    [
        "GitHub user {} opened a pull request",
        "GitHub user {}",
        "Github user {} commented on the issue",
        "https://github.com/{}/project",
        "git@localhost:x git://github.com:{}/project",
        "Contributed by {}.",
        "Contributed by {} and others",
        "Fix it ({} via someone)",
        "Fix it (Someone Else via {})",
        "people.example.org/~{}/patch",
        "Fix it. ({}: rev 1a2b)",
        "On Monday, {} wrote:",
        "Looks good.\n\nThanks,\n{}",
        "Looks good.\n-- {}\n",
        "Author: {}\nDate: today",
        "Denied: user={}, access=WRITE",
        "/home/{}/src",
        "Bug 1 - Fix it. r={}",
        "mail {} at other.org",
    ],
)
@pytest.mark.parametrize("login", ["master", "cutting", "ab"])
def test_an_ordinary_login_is_replaced_in_a_person_context(pseudonymizer, template, login):
    assert pseudonymizer.replace_in_text(template.format(login)) == template.format(
        pseudonymizer.get_pseudonym(login)
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Author: Orla Quennell <oq@example.com>", "Author: X <X>"),
        ("Signed-off-by: Some Stranger <s@example.com>", "Signed-off-by: X <X>"),
        ("GitHub user stranger9 opened a pull request", "GitHub user X opened a pull request"),
        ("to some dot one at mail dot example dot com!", "to X!"),
        ("Thanks, Orla! Hi Oduya,", "Thanks, X! Hi X,"),
        ("It works.\n\nMark", "It works.\n\nX"),
        ("Orla Quennell.\n\nOrla Quennell <orla.quennell@example.com>", "X.\n\nX <X>"),
    ],
)
def test_people_are_replaced_by_their_context(pseudonymizer, text, expected):
    assert mask_pseudonyms(pseudonymizer.replace_in_text(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Merged to master. The Master node is cutting the log; mark it.",
        "The master wrote a file, which was fixed by cutting the string.",
        "Call f(ab) on the branch (master).",
        "git checkout\nmaster",
        "Focus is lost, and a falcon has focus.",
        "It will. Power is off, and the power will return.",
        "static max(a, b) is assigned to me.",
        "Bo Lindqvist and Jumbo Li",
        "The GitHub user interface of github.com/stranger/project",
        "camera@2x.png at 50%de, \N{SNOWMAN} &bogus; 明远",
        "Look at the dot product.",
        "",
    ],
)
def test_ordinary_text_stays(pseudonymizer, text):
    assert pseudonymizer.replace_in_text(text) == text


def test_a_match_never_spans_rows_and_nulls_stay(pseudonymizer):
    rows = ["x Bo", None, "Li y", "", "Bo Li"]
    assert pseudonymizer.replace_in_texts(pa.array(rows)).to_pylist() == [
        *rows[:4],
        pseudonymizer.get_pseudonym("boli7"),
    ]


def test_replacements_are_counted_by_kind():
    pseudonymizer = Pseudonymizer(b"key", LOGINS, DISPLAY_NAMES)
    pseudonymizer.replace_in_texts(pa.array(["Bo Li, Bo Li and oquennell", "a@example.com"] * 2))
    pseudonymizer.replace_logins(pa.array(["master", None]))
    assert pseudonymizer.counts == {"person_fields": 1, "display_names": 4, "logins": 2, "email_addresses": 2}


def test_a_product_name_is_an_ordinary_word():
    summaries = ["Zorblat crashes"] * 10 + ["Ask oquennell"] * 10
    reporters = [f"user{number}" for number in range(10)] + ["user0"] * 10
    reports = pa.table({"project": ["Kilnware"] * 20, "summary": summaries, "reporter": reporters})
    pseudonymizer = Pseudonymizer(
        b"key", ["zorblat", "kilnware", "oquennell"], {}, find_project_terms(reports)
    )
    replaced = pseudonymizer.replace_in_text("zorblat, kilnware, oquennell, [~zorblat]")
    assert mask_pseudonyms(replaced) == "zorblat, kilnware, X, [~X]"


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(), st.sampled_from([name for name in DISPLAY_NAMES if " " in name]), st.text())
def test_a_full_name_is_replaced_in_any_text(pseudonymizer, prefix, name, suffix):
    replaced = pseudonymizer.replace_in_text(f"{prefix} {name} {suffix}")
    assert pseudonymizer.get_pseudonym(DISPLAY_NAMES[name]) in replaced
    assert name not in replaced


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1), max_size=4))
def test_any_names_are_accepted_and_other_text_is_unchanged(names):
    pseudonymizer = Pseudonymizer(b"key", names, {f"{name} {name}": name for name in names})
    assert pseudonymizer.replace_in_texts(pa.array([*names, "+ - +"]))[-1].as_py() == "+ - +"


@pytest.mark.parametrize(
    "unit", ["@", "[~", "%4", "a.", " dot ", "(In reply to ", "Author: ", "Orla ", "é", "\xa0"]
)
def test_repetitive_text_is_unchanged(pseudonymizer, unit):
    """A search of quadratic time would not finish."""
    text = "will " + unit * (100_000 // len(unit)) + "! power"
    assert pseudonymizer.replace_in_text(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<dev1@example.org>, dev'1+x@mail.example.org.", "<X>, X."),
        ("[~dev1] [~accountid:55:ab-c] @DEV1's fix, @Developer One said", "[~X] [~X] @X's fix, @X said"),
        ("@Override and @dev1 but @Test @dev1", "@Override and @X but @Test @X"),
        ("ask @stranger, (@Developer) @param x @scope/package", "ask @X, (@X) @param x @scope/package"),
        ("cc @dev1@example.org", "cc @X"),
        ("?to=dev1%40example.org&ViewProfile.jspa?name=dev1", "?to=X&ViewProfile.jspa?name=X"),
        ("@media Object@1a2b lib@1.2.3", "@media Object@1a2b lib@1.2.3"),
        ("/home/dev1/src C:\\Users\\DEV1 /home/other", "/home/X/src C:\\Users\\X /home/other"),
        ("[dev1@laptop ~]$ ssh root@host", "[X@laptop ~]$ ssh root@host"),
        ("a" * 200_000 + "@" + "a." * 50_000 + "1", None),
    ],
    ids=range(10),
)
def test_addresses_mentions_and_paths_are_replaced(text, expected):
    replaced = Pseudonymizer(b"key", ["dev1"], {"Developer One": "dev1"}).replace_in_text(text)
    assert re.sub("person-[0-9a-f]{12}", "X", replaced) == (expected or text)
