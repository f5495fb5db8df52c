from datetime import timedelta

from msgspec.structs import replace

from bugmill.datasets.synthetic import generate_reports
from bugmill.formats.record import make_report_version
from bugmill.records import Change, Comment, Person
from bugmill.serving.public_index import PublicIndex
from bugmill.warehouse import Warehouse


def test_person_is_public_only_through_public_content(tmp_path):
    template = next(iter(generate_reports(1)))
    time = template.created_at + timedelta(minutes=1)
    logins = ["reporter", "commenter", "former", "private-commenter", "restricted-reporter", "unreferenced"]
    people = [Person(login, display_name=login.upper()) for login in logins]
    people.append(Person("by-account", account_id="account-7", display_name="BY-ACCOUNT"))
    public = replace(
        template,
        reporter="reporter",
        assignee=None,
        people=people,
        comments=[
            Comment(id="1", author="commenter", created_at=time, body="Confirmed."),
            Comment(id="2", author="private-commenter", created_at=time, body="Internal.", private=True),
        ],
        changes=[Change(time, "account-7", "assignee", old="former", new=None)],
    )
    restricted = replace(public, id="99", key="ALPHA-99", reporter="restricted-reporter", restricted=True)
    with Warehouse(tmp_path).open_writer() as writer:
        writer.write(map(make_report_version, [public, restricted]))
    with Warehouse(tmp_path).open_reader() as connection:
        index = PublicIndex(connection)
    public_logins = [person.login for person in people if index.has_person(person.login)]
    names = {login: index.get_display_name(login) for login in public_logins}
    assert names == {login: login.upper() for login in ("reporter", "commenter", "former", "by-account")}


def test_component_is_public_only_through_a_public_report(tmp_path):
    template = next(iter(generate_reports(1)))
    move = Change(template.created_at + timedelta(minutes=1), "dev", "component", old="former", new="current")
    public = replace(template, components=("current",), changes=[move])
    restricted = replace(template, id="99", key="ALPHA-99", components=("embargo",), restricted=True)
    with Warehouse(tmp_path).open_writer() as writer:
        writer.write(map(make_report_version, [public, restricted]))
    with Warehouse(tmp_path).open_reader() as connection:
        index = PublicIndex(connection)
    assert list(filter(index.has_component, ["current", "former", "embargo"])) == ["current", "former"]
