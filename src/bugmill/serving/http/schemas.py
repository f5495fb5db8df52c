"""The request and response bodies of the HTTP API, besides those in `serving.suggestions`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Self

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from bugmill.deployment.manifest import DeployedModel, ProjectStatistics, TaskSummary
from bugmill.serving.options import DEFAULT_TOP, MAX_TOP

_MAX_NAME_LENGTH = 1000
_MAX_NAME_COUNT = 1000

_Name = Annotated[str, Field(max_length=_MAX_NAME_LENGTH)]
_Names = Annotated[
    list[_Name],
    Field(max_length=_MAX_NAME_COUNT),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value or []),
]
_NON_REPORT_FIELDS = {"key", "top", "others", "precision", "unavailable"}


class SuggestionRequest(BaseModel):
    """A new report's `summary` or `description` with any of its fields, or the `key` of a stored one."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    summary: str | None = None
    description: str | None = None
    reporter: _Name | None = Field(None, description="A login or display name.")
    component: _Names = Field([], validation_alias=AliasChoices("component", "components"))
    project: _Name | None = None
    type: _Name | None = None
    priority: _Name | None = None
    key: _Name | None = Field(None, description="Only events before this report was filed are used.")
    top: int = Field(DEFAULT_TOP, ge=1, le=MAX_TOP, description="The length of each list.")
    others: bool = Field(False, description="Never suggest the reporter.")
    precision: float | None = Field(
        None, gt=0, le=1, description="The precision that a confident fixer must reach. Default: 0.8."
    )
    unavailable: _Names = Field([], description="People who are never suggested.")

    @model_validator(mode="after")
    def _require_key_or_fields(self) -> Self:
        if self.key and any(self.model_dump(exclude=_NON_REPORT_FIELDS).values()):
            raise ValueError("give a key or a new report's fields, not both")
        return self

    def get_report(self) -> str | dict[str, object]:
        """Return the key, or else the new report's fields."""
        return self.key or {**self.model_dump(exclude=_NON_REPORT_FIELDS), "components": self.component}


@dataclass(frozen=True)
class RunOverview:
    """The run's statistics, its deployed `models` by task, and the test `results` of its newest models."""

    updated_at: datetime | None
    warnings: list[str]
    projects: list[ProjectStatistics]
    components: list[str]
    models: dict[str, DeployedModel]
    results: list[TaskSummary]


@dataclass(frozen=True)
class ErrorResponse:
    """What is wrong, and what to do about it."""

    detail: str
