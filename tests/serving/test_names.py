from bugmill.serving.names import NameIndex, index_people


def test_index_people_matches_logins_local_parts_and_display_names_in_any_case():
    people = index_people(["dev00@a.org", "dev00@b.org"], {"dev00@a.org": "Developer, First"}.get)
    assert (
        people.canonicalize_name(" developer, FIRST ")
        == people.canonicalize_name("DEV00@A.ORG")
        == "dev00@a.org"
    )
    assert people.find_matches("dev00") == ["dev00@a.org", "dev00@b.org"]
    assert people.canonicalize_name("dev00") == "dev00"


def test_empty_name_matches_nobody():
    names = NameIndex(["@dev00"])
    names.add_alias("", "@dev00")
    assert (names.canonicalize_name(""), names.find_matches(" ")) == ("", [])
    assert names.canonicalize_name("@DEV00") == "@dev00"
