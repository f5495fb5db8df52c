"""Selects the reports that are in a recipe's scope."""

from collections import Counter
from collections.abc import Sequence

from bugmill.common.timestamps import NEVER, to_microseconds
from bugmill.datasets.drop_reasons import DropReason, describe_drop_counts
from bugmill.datasets.recipe import Recipe
from bugmill.datasets.workspace import Workspace
from bugmill.errors import NotEnoughDataError, UsageError
from bugmill.warehouse.vocabulary import Vocabulary

_MAX_LISTED_PROJECTS = 20
_PROJECTS_QUERY = "SELECT DISTINCT unnest([project, final_project]) AS project FROM filed_reports"
_EXCLUDED_TYPES_QUERY = f"""
    SELECT type FROM scope_candidates WHERE drop_reason = '{DropReason.OTHER_TYPE}'
    GROUP BY ALL ORDER BY count(*) DESC, type LIMIT 10"""


def select_scope(workspace: Workspace, recipe: Recipe, vocabulary: Vocabulary) -> Counter[DropReason]:
    """Create the tables of sql/scope.sql, and return the number of excluded reports by reason.

    Raises `NotEnoughDataError` if no report is in scope.
    """
    known_projects = workspace.query_table(_PROJECTS_QUERY)["project"].drop_null().to_pylist()
    kinds = ["bug" if kind == "defect" else kind for kind in recipe.types]
    rows = workspace.run_script(
        "scope",
        projects=match_projects(recipe.projects, known_projects),
        kinds=kinds,
        types=vocabulary.add_synonyms("type", set(kinds) - {"bug"}),
        include_restricted=recipe.include_restricted,
        filed_from=to_microseconds(recipe.filed_from) if recipe.filed_from else -NEVER,
        filed_before=to_microseconds(recipe.filed_before) if recipe.filed_before else NEVER,
    ).fetchall()
    drop_counts = Counter({DropReason(code): count for code, count in rows})
    if not len(workspace.query_table("FROM scope LIMIT 1")):
        raise NotEnoughDataError(_describe_empty_scope(workspace, drop_counts))
    return drop_counts


def match_projects(requested_names: Sequence[str], known_names: list[str]) -> list[str]:
    """Return the `known_names` that match `requested_names`: exactly, or else in any letter case.

    Raises `UsageError` for a name without a match.
    """
    matched_names = []
    for name in requested_names:
        if name in known_names:
            matched_names.append(name)
        elif matches := [known for known in known_names if known.casefold() == name.casefold()]:
            matched_names += matches
        else:
            advice = f"give --set project={name} to `bugmill import` or `bugmill run`"
            if known_names:
                advice = f"choose from {', '.join(sorted(known_names)[:_MAX_LISTED_PROJECTS])}"
            raise UsageError(f"The warehouse has no project {name}; {advice}.")
    return matched_names


def _describe_empty_scope(workspace: Workspace, drop_counts: Counter[DropReason]) -> str:
    if not drop_counts:
        return "The warehouse has no reports; import or harvest some."
    if DropReason.OTHER_TYPE in drop_counts:
        types = ", ".join(workspace.query_table(_EXCLUDED_TYPES_QUERY)["type"].drop_null().to_pylist())
        advice = (
            "give --type all to `bugmill build` or `bugmill run`, or name the bug types with "
            "`bugmill classify -w WAREHOUSE --bug TYPE`"
        )
        advice += f" (the reports have the types {types})" if types else ""
    elif drop_counts.keys() & {DropReason.RESTRICTED, DropReason.VANISHED}:
        advice = "only `bugmill build --include-restricted` includes restricted, deleted and hidden reports"
    else:
        advice = "check their projects and filing dates"
    reasons = ", ".join(f"{count:,} {text}" for text, count in describe_drop_counts(drop_counts).items())
    return f"No reports are in scope ({reasons}); {advice}."
