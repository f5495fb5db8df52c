"""`bugmill classify`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from bugmill.cli.options import Json, Warehouse, make_option
from bugmill.cli.output import print_json, print_result, print_table

if TYPE_CHECKING:
    from bugmill.warehouse.vocabulary.summary import NameMapping

_Names = list[str] | None
_MAX_PRINTED_LOGINS = 10


def run_command(
    warehouse: Warehouse,
    fixed: Annotated[_Names, make_option("NAME", "A resolution or final status that is a fix.")] = None,
    duplicate: Annotated[_Names, make_option("NAME", "A resolution or final status of duplicates.")] = None,
    not_fixed: Annotated[_Names, make_option("NAME", "A resolution or final status that is neither.")] = None,
    not_final: Annotated[_Names, make_option("STATUS", "A status that does not decide the outcome.")] = None,
    bug: Annotated[_Names, make_option("TYPE", "A type of report that is a bug.")] = None,
    not_bug: Annotated[_Names, make_option("TYPE", "A type of report that is not a bug.")] = None,
    duplicate_link: Annotated[_Names, make_option("TYPE", "A link type that joins duplicates.")] = None,
    not_duplicate_link: Annotated[_Names, make_option("TYPE", "A link type that does not.")] = None,
    bot: Annotated[_Names, make_option("LOGIN", "A bot or placeholder account.")] = None,
    not_bot: Annotated[_Names, make_option("LOGIN", "A person whose login looks like a bot's.")] = None,
    reset: Annotated[_Names, make_option("NAME", "Remove the overrides of this name.")] = None,
    as_json: Json = False,
) -> None:
    """Override how a tracker's names are classified, for every later command. Options can be repeated."""
    arguments: dict[str, Any] = {name: value for name, value in locals().items() if name != "as_json"}
    from bugmill.api.classify import classify

    mappings = classify(**arguments)
    if as_json:
        print_json({"mapping": mappings})
    else:
        print_mappings(mappings)


def print_mappings(mappings: Sequence["NameMapping"]) -> None:
    """Print the mapping as a table, then the frequent resolutions that are not recognized."""
    from bugmill.warehouse.vocabulary.summary import describe_unrecognized

    logins = [row for row in mappings if row.field == "login" and row.evidence != "override"]
    omitted = set(logins[_MAX_PRINTED_LOGINS:])
    rows = [
        (row.field, row.name, row.meaning, row.evidence, f"{row.reports:,}")
        for row in mappings
        if row not in omitted
    ]
    print_table(("Field", "Name", "Meaning", "Evidence", "Reports"), rows)
    if omitted:
        print_result(f"Further bots and placeholders: {len(omitted):,}; --json lists them.")
    if message := describe_unrecognized(mappings):
        print_result(message)
