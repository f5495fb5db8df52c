import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugmill.datasets.people import LoginAppearance, LoginResolver
from bugmill.warehouse.vocabulary.bots import BotClassifier


def resolve_names(logins, cutoff=100, accounts=(), aliases=None):
    appearances = [LoginAppearance("tracker", login, time) for time, login in enumerate(logins)]
    resolver = LoginResolver([("tracker", *account) for account in accounts], aliases or {})
    return resolver.resolve_names(appearances, cutoff)


def test_a_shortened_login_is_merged_only_when_unambiguous():
    assert resolve_names(["dev1", "dev1@example.org"]) == ["dev1@example.org"] * 2
    ambiguous = ["dev1", "dev1@example.org", "dev1@example.com"]
    assert resolve_names(ambiguous) == ambiguous


def test_a_later_spelling_takes_the_name_already_in_use():
    assert resolve_names(["dev1", "dev1@example.org"], cutoff=1) == ["dev1"] * 2


def test_account_ids_merge_and_separate_logins():
    assert resolve_names(["old", "new", "ID1"], accounts=[("old", "ID1"), ("new", "ID1")]) == ["old"] * 3
    two = ["dev1", "dev1@example.org"]
    assert resolve_names(two, accounts=zip(two, ("ID1", "ID2"), strict=True)) == two
    assert resolve_names(["a", "b"], accounts=[("a", "unknown"), ("b", "unknown")]) == ["a", "b"]


def test_alias_chains_resolve_to_their_last_name():
    assert resolve_names(["a", "b", "c"], aliases={"a": "b", "b": "c"}) == ["c"] * 3


def test_aliases_match_in_any_case():
    assert resolve_names(["Dev1@Example.org", "dev2"], aliases={"dev1@example.org": "dev2"}) == ["dev2"] * 2
    assert resolve_names(["Dev1", "dev1"], aliases={"Dev1": "dev1"}) == ["dev1"] * 2


@pytest.mark.parametrize("person", ["dev1@example.org", "dev1"])
def test_an_alias_joins_a_person_under_any_spelling(person):
    logins = ["old", "dev1", "dev1@Example.org"]
    assert resolve_names(logins, aliases={"old": person}) == ["dev1@Example.org"] * 3
    assert resolve_names(logins, cutoff=1, aliases={"old": person})[0] == person


@given(
    st.permutations(["a", "a@x.org", "a@y.org", "b", "b@x.org", "c", "d"]),
    st.integers(0, 7),
    st.integers(0, 7),
)
def test_logins_after_the_cutoff_change_no_earlier_name(logins, cutoff, visible_count):
    accounts, visible_count = [("c", "ID"), ("d", "ID")], max(cutoff, visible_count)
    assert resolve_names(logins, cutoff, accounts)[:visible_count] == resolve_names(
        logins[:visible_count], cutoff, accounts
    )


@pytest.mark.parametrize(
    "login",
    "nobody NOBODY@mozilla.org general@firefox.bugs JDT-UI-Inbox platform-ui-triaged@eclipse.org x@bots.tld "
    "apachespark genericqa gcc-bugs@gcc.gnu.org unassigned@gcc.gnu.org plasma-bugs-null@kde.org "
    "fs@kernel-bugs.osdl.org helper[bot] team-a@example.org".split(),
)
def test_bot_classifier_matches_placeholder_logins(login):
    assert BotClassifier(["team-*"]).is_bot(login)


@pytest.mark.parametrize(
    "login",
    "dev1.bugs dev1.bugs@example.org dev1+bugs robot botany hudson@example.org "
    "eclipse-bugs@example.org".split(),
)
def test_bot_classifier_accepts_similar_personal_logins(login):
    assert not BotClassifier().is_bot(login)
