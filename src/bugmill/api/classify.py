"""`bugmill.classify`."""

from pathlib import Path

from bugmill.warehouse import Warehouse
from bugmill.warehouse.vocabulary import classes
from bugmill.warehouse.vocabulary.classification import Names, OverrideRequest, apply_overrides
from bugmill.warehouse.vocabulary.summary import NameMapping


def classify(
    warehouse: str | Path,
    *,
    fixed: Names = None,
    duplicate: Names = None,
    not_fixed: Names = None,
    not_final: Names = None,
    bug: Names = None,
    not_bug: Names = None,
    duplicate_link: Names = None,
    not_duplicate_link: Names = None,
    bot: Names = None,
    not_bot: Names = None,
    reset: Names = None,
) -> list[NameMapping]:
    """Override how a warehouse classifies its tracker's names, for every later command.

    Each keyword argument takes one name or a list of names, which match in any letter case.

    Args:
        warehouse: The warehouse directory.
        fixed: Resolutions that mean a fix. A name that is not a resolution is looked up as a status.
        duplicate: Resolutions, or else statuses, that mean a duplicate.
        not_fixed: Resolutions, or else statuses, that mean neither a fix nor a duplicate.
        not_final: Statuses that do not determine a report's outcome.
        bug: Report types that are bugs.
        not_bug: Report types that are not bugs.
        duplicate_link: Link types that connect duplicates.
        not_duplicate_link: Link types that do not connect duplicates.
        bot: Logins of bots and placeholder accounts.
        not_bot: Logins of people.
        reset: Names whose overrides are removed.

    Returns:
        The classification of every name in use, after the overrides.

    Raises:
        UsageError: A name is unknown, has two meanings, or has no override to reset. Nothing is stored.
        FormatError: `warehouse` is not a readable warehouse.
    """
    outcome_fields = ("resolution", "status")
    requests = [
        OverrideRequest(fixed, outcome_fields, classes.FIXED),
        OverrideRequest(duplicate, outcome_fields, classes.DUPLICATE),
        OverrideRequest(not_fixed, outcome_fields, classes.NOT_FIXED),
        OverrideRequest(not_final, ("status",), classes.NOT_FINAL),
        OverrideRequest(bug, ("type",), classes.BUG),
        OverrideRequest(not_bug, ("type",), classes.NOT_BUG),
        OverrideRequest(duplicate_link, ("link",), classes.DUPLICATE),
        OverrideRequest(not_duplicate_link, ("link",), classes.NOT_DUPLICATE),
        OverrideRequest(bot, ("login",), classes.BOT),
        OverrideRequest(not_bot, ("login",), classes.NOT_BOT),
    ]
    return apply_overrides(Warehouse(warehouse), requests, reset)
