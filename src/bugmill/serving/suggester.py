"""Computing suggestions from one state of a run."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from bugmill.models.retrieval.base import Hit
from bugmill.models.rows import ReportAtCreation, ReportInput
from bugmill.serving.loaded_deployment import LoadedDeployment
from bugmill.serving.names import index_people
from bugmill.serving.options import MAX_TOP, SuggestionOptions
from bugmill.serving.public_index import PublicIndex
from bugmill.serving.queries import QueryResolver
from bugmill.serving.suggestions import Component, Duplicate, Fixer, PastReport, Suggestion
from bugmill.serving.tasks import ServedTask
from bugmill.text.analyzers import REPORT_REFERENCE_PATTERN

_MAX_CLUSTER_REPORTS = 5
_MIN_COMPONENT_PROBABILITY = 0.01
_RETRY_SEARCH_DEPTH = 2 * MAX_TOP
"""The number of hits to request if some of the first ones are no longer public."""


class Suggester:
    """Answers with the models of `deployment`, and shows only reports and people in `public_index`.

    `warnings` are added to the notes of every suggestion.
    """

    def __init__(
        self, deployment: LoadedDeployment, public_index: PublicIndex, warnings: tuple[str, ...]
    ) -> None:
        self._deployment = deployment
        self._public_index = public_index
        self._warnings = warnings
        self._hidden_logins = {login for login in deployment.logins if not public_index.has_person(login)}
        self.people = index_people(deployment.logins - self._hidden_logins, public_index.get_display_name)
        self.components = list(filter(public_index.has_component, deployment.components))
        self.resolver = QueryResolver(deployment, public_index, self.people)

    def suggest(self, report: ReportInput | str, options: SuggestionOptions) -> Suggestion:
        """Return the suggestion for `report`, which `Advisor.suggest` describes."""
        query = self.resolver.resolve_query(report)
        unavailable_logins, unavailable_notes = self.resolver.resolve_people(options.unavailable)
        fixers, is_confident, components = self._suggest_fixers(query.report, options, unavailable_logins)
        duplicates, is_likely_duplicate = self._suggest_duplicates(query.report, options.top)
        notes = [
            *self._warnings,
            *self._deployment.notes,
            *self.resolver.describe_unknown_names(query.report),
            *unavailable_notes,
        ]
        if not fixers and self._deployment.triage:
            notes.append("The run knows nobody to suggest who was active before this report was filed.")
        if fixers and not is_confident and fixers[0].probability >= options.precision:
            notes.append(
                f"The first fixer is probable, but the held-out reports do not confirm "
                f"{options.precision:.0%} precision; they may be too few, or the team may have changed."
            )
        return Suggestion(
            key=query.key,
            summary=query.summary,
            fixers=fixers,
            confident=is_confident,
            components=components,
            duplicates=duplicates,
            likely_duplicate=is_likely_duplicate,
            notes=tuple(notes),
        )

    def _suggest_fixers(
        self, report: ReportAtCreation, options: SuggestionOptions, unavailable_logins: set[str]
    ) -> tuple[tuple[Fixer, ...], bool, tuple[Component, ...]]:
        """Return the fixers, whether the first is confident, and the components."""
        task = self._deployment.triage
        if task is None:
            return (), False, ()

        def is_hidden(key: str) -> bool:
            return key in task.source_by_key and not self._find_public_reports(task, [key])

        redacted = replace(
            report,
            summary=redact_references(report.summary, is_hidden),
            description=redact_references(report.description, is_hidden),
        )
        advice = task.recommend_fixers(redacted, options, unavailable_logins | self._hidden_logins)
        fixers = tuple(
            Fixer(
                person=candidate.person,
                name=self._public_index.get_display_name(candidate.person),
                probability=candidate.probability,
                reasons=candidate.reasons,
                reports=self._find_public_reports(task, candidate.reports),
            )
            for candidate in advice.fixers
        )
        components = [
            Component(
                component.name, component.probability, self._find_public_reports(task, component.reports)
            )
            for component in advice.components
            if component.probability >= _MIN_COMPONENT_PROBABILITY
        ]
        public_components = [
            component
            for component in components
            if component.reports or self._public_index.has_component(component.name)
        ]
        return fixers, advice.confident, tuple(public_components[: options.top])

    def _suggest_duplicates(self, report: ReportAtCreation, top: int) -> tuple[tuple[Duplicate, ...], bool]:
        """Return the `top` public duplicates, and whether the first reaches the model's threshold."""
        task = self._deployment.retrieval
        if task is None:
            return (), False
        for depth in (top, _RETRY_SEARCH_DEPTH):
            hits = task.search_duplicates(report, depth)
            duplicates = [duplicate for hit in hits if (duplicate := self._convert_hit(task, hit))]
            if len(duplicates) == len(hits):
                break
        is_likely = bool(duplicates and task.is_likely_duplicate(duplicates[0].probability))
        return tuple(duplicates[:top]), is_likely

    def _convert_hit(self, task: ServedTask, hit: Hit) -> Duplicate | None:
        """Return `hit` with its report's current fields, or None if that report is not public."""
        reports = self._find_public_reports(task, [hit.key])
        if not reports:
            return None
        return Duplicate(
            **vars(reports[0]),
            probability=hit.probability,
            terms=hit.evidence.terms,
            frames=hit.evidence.frames,
            fields=hit.evidence.fields,
            cluster=self._find_public_reports(task, hit.cluster[:_MAX_CLUSTER_REPORTS]),
        )

    def _find_public_reports(self, task: ServedTask, keys: Iterable[str]) -> tuple[PastReport, ...]:
        links = self._deployment.manifest.links
        reports = (self._public_index.find_report(task.source_by_key[key], key, links) for key in keys)
        return tuple(filter(None, reports))


def redact_references(text: str, is_hidden: Callable[[str], bool]) -> str:
    """Return `text` without references to hidden reports, from which a model would reveal their fixers."""

    def redact_reference(reference: re.Match[str]) -> str:
        # With an empty replacement, the text on both sides could join into a new reference: "bug bug 7 7".
        return "\n" if is_hidden("".join(reference.groups(""))) else reference[0]

    return REPORT_REFERENCE_PATTERN.sub(redact_reference, text)
