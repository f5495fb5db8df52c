"""Writing the tables `people` and `display_names`. The result does not depend on the order of writes."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from bugmill.records import Report
from bugmill.warehouse.batch import Batch

_INSERT_NAMES_QUERY = """
    INSERT INTO display_names
    SELECT source, login, display_name FROM incoming WHERE display_name IS NOT NULL
    EXCEPT FROM display_names"""
# A name that comes with an account id is preferred, because one from a changelog may be out of date.
# Other ties go to the greatest value, which is the same in any order.
_MERGE_PEOPLE_QUERY = """
    MERGE INTO people AS stored USING (
        SELECT source, login, max(account_id) AS account_id, max(is_bot) AS is_bot,
               coalesce(max(display_name) FILTER (account_id IS NOT NULL), max(display_name)) AS display_name
        FROM incoming GROUP BY source, login
    ) AS new USING (source, login)
    WHEN MATCHED AND (
        new.account_id > coalesce(stored.account_id, '')
        OR new.display_name > coalesce(stored.display_name, '')
        OR new.is_bot > stored.is_bot
    ) THEN UPDATE SET
        account_id = greatest(stored.account_id, new.account_id),
        display_name = CASE
            WHEN (stored.account_id IS NULL) = (new.account_id IS NULL)
                THEN greatest(stored.display_name, new.display_name)
            WHEN stored.account_id IS NULL THEN coalesce(new.display_name, stored.display_name)
            ELSE coalesce(stored.display_name, new.display_name)
        END,
        is_bot = stored.is_bot OR new.is_bot
    WHEN NOT MATCHED THEN INSERT BY NAME"""
_ACCOUNT_ID_LOGINS_QUERY = """
    SELECT people.source, people.login AS account_id, min(account.login) AS account_login
    FROM people JOIN people AS account ON account.source = people.source AND account.account_id = people.login
    WHERE people.account_id IS NULL GROUP BY ALL"""
_MOVE_NAMES_SCRIPT = f"""
    CREATE OR REPLACE TEMP TABLE moved AS {_ACCOUNT_ID_LOGINS_QUERY};
    INSERT INTO display_names
    SELECT moved.source, account_login, name
    FROM display_names JOIN moved ON display_names.source = moved.source AND login = moved.account_id
    EXCEPT FROM display_names;
    DELETE FROM display_names USING moved
    WHERE display_names.source = moved.source AND login = moved.account_id;
    DELETE FROM people USING moved WHERE people.source = moved.source AND login = moved.account_id"""


def write_people(connection: DuckDBPyConnection, reports: Sequence[Report]) -> None:
    """Add the people in `reports`, and all their display names."""
    rows = {
        (report.source, person.login, person.account_id, person.display_name, person.is_bot)
        for report in reports
        for person in report.people
    }
    batch = Batch(connection, "people", list(rows))
    batch.execute(_INSERT_NAMES_QUERY)
    batch.execute(_MERGE_PEOPLE_QUERY)


def resolve_account_ids(connection: DuckDBPyConnection) -> None:
    """Move the names that are stored under a bare account id to the login of that account, if it is known.

    Jira's changelog gives an account id and a display name, and only another issue may give the login.
    """
    if connection.execute(_ACCOUNT_ID_LOGINS_QUERY).fetchall():
        connection.execute(_MOVE_NAMES_SCRIPT)
