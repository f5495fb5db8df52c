"""bugmill turns a bug tracker into datasets and working models.

Each command is a function here, of the same name. They load on first use, so that importing bugmill is quick
and training needs nothing that harvesting does.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from bugmill.common.extras import translate_import_errors
from bugmill.errors import BugmillError, FormatError, NotEnoughDataError, UsageError
from bugmill.version import __version__

__all__ = [
    "Advisor",
    "BugmillError",
    "FormatError",
    "NotEnoughDataError",
    "UsageError",
    "__version__",
    "audit",
    "build",
    "classify",
    "compare",
    "demo",
    "evaluate",
    "export",
    "harvest",
    "import_",
    "list_projects",
    "load_model",
    "reparse",
    "reproduce",
    "run",
    "serve",
    "show_progress",
    "sql",
    "stats",
    "suggest",
    "sweep",
    "train",
    "vectors",
]

_MODULES = {
    "Advisor": "serving.advisor",
    "list_projects": "api.harvest",
    "load_model": "models.serialization",
    "show_progress": "common.progress_display",
}
"""Every other function is in the module of its own name in `api`."""

if TYPE_CHECKING:
    from bugmill.api.audit import audit
    from bugmill.api.build import build
    from bugmill.api.classify import classify
    from bugmill.api.compare import compare
    from bugmill.api.demo import demo
    from bugmill.api.evaluate import evaluate
    from bugmill.api.export import export
    from bugmill.api.harvest import harvest, list_projects
    from bugmill.api.import_ import import_
    from bugmill.api.reparse import reparse
    from bugmill.api.reproduce import reproduce
    from bugmill.api.run import run
    from bugmill.api.serve import serve
    from bugmill.api.sql import sql
    from bugmill.api.stats import stats
    from bugmill.api.suggest import suggest
    from bugmill.api.sweep import sweep
    from bugmill.api.train import train
    from bugmill.api.vectors import vectors
    from bugmill.common.progress_display import show_progress
    from bugmill.models.serialization import load_model
    from bugmill.serving.advisor import Advisor
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'bugmill' has no attribute {name!r}")
        with translate_import_errors():
            module = _MODULES.get(name, f"api.{name}")
            return resolve_name(f"bugmill.{module}:{name}")
