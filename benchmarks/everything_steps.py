"""What everything.py times: each command beside the Python call that does the same, and each API route."""

from typing import NamedTuple


class Step(NamedTuple):
    """A step runs in its interface's directory, after its `dependencies`, and writes `output` there.

    In both forms, `{url}` is the tracker, `{encoder}` that option, `{text}` a summary, and
    `{interface}` is `command` or `python`.
    """

    command: str
    python: str
    dependencies: tuple[str, ...] = ()
    output: str | None = None


def _make_task_steps(task):
    snapshot, model, result = task, f"{task}-model", f"{task}-result"
    return {
        f"build {task}": Step(
            f"build {task} -w warehouse --out {snapshot}",
            f"build('{task}', 'warehouse', '{snapshot}')",
            ("import",),
            snapshot,
        ),
        f"audit {task}": Step(f"audit {snapshot}", f"audit('{snapshot}')", (f"build {task}",)),
        f"train {task}": Step(
            f"train {snapshot} --out {model} {{encoder}}",
            f"train('{snapshot}', '{model}', {{encoder}})",
            (f"build {task}",),
            model,
        ),
        f"evaluate {task}": Step(
            f"evaluate {model} {snapshot} --out {result}",
            f"evaluate('{model}', '{snapshot}', '{result}')",
            (f"train {task}",),
            result,
        ),
    }


_QUERY = "SELECT author, count(*) FROM comments GROUP BY author"
_HARVEST = ("harvest {url} -w harvested", "harvest('{url}', 'harvested')")
_RUN = (
    "run ../reports.jsonl.gz --out run {encoder}",
    "run('../reports.jsonl.gz', 'run', {encoder})",
)
STEPS = {
    "harvest": Step(*_HARVEST, output="harvested"),
    "harvest again": Step(*_HARVEST, ("harvest",)),
    "import": Step(
        "import ../reports.jsonl.gz -w warehouse",
        "import_('../reports.jsonl.gz', 'warehouse')",
        (),
        "warehouse",
    ),
    "reparse": Step("reparse -w warehouse", "reparse('warehouse')", ("import",)),
    "sql": Step(f"sql -w warehouse '{_QUERY}'", f"sql('{_QUERY}', 'warehouse')", ("import",)),
    "sql every row": Step(
        "sql -w warehouse 'FROM reports' --json", "sql('FROM reports', 'warehouse')", ("import",)
    ),
    "stats": Step("stats -w warehouse", "stats('warehouse')", ("import",)),
    "classify": Step(
        "classify -w warehouse --fixed Fixed", "classify('warehouse', fixed='Fixed')", ("import",)
    ),
    **_make_task_steps("triage"),
    **_make_task_steps("pairs"),
    **_make_task_steps("retrieval"),
    "export": Step(
        "export triage --out export --key-file key",
        "export('triage', 'export', key_file='key')",
        ("build triage",),
        "export",
    ),
    "vectors": Step(
        "vectors triage --out vectors/words.npz",
        "vectors('triage', 'vectors/words.npz')",
        ("build triage",),
        "vectors",
    ),
    "sweep": Step(
        "sweep ../{interface}.toml --out sweep",
        "sweep('../{interface}.toml', 'sweep')",
        ("build triage",),
        "sweep",
    ),
    "compare": Step(
        "compare sweep --out comparison", "compare('sweep', 'comparison')", ("sweep",), "comparison"
    ),
    "reproduce": Step(
        "reproduce triage --data ../paper --out rerun --quick --model svm",
        "reproduce('triage', '../paper', 'rerun', quick=True, models=['svm'])",
        output="rerun",
    ),
    "demo": Step("demo --out demo", "demo('demo')", output="demo"),
    "run": Step(*_RUN, output="run"),
    "run again": Step(*_RUN, ("run",)),
    "suggest": Step("suggest run --summary '{text}'", "suggest('run', summary='{text}')", ("run",)),
    "suggest key": Step("suggest run --key ALPHA-400", "suggest('run', key='ALPHA-400')", ("run",)),
    "serve": Step(
        "serve run --port 0", "serve('run', port=0, on_ready=lambda url: print(url, flush=True))", ("run",)
    ),
}
"""`serve` is timed until it is ready, and then its routes are."""

GRID = "snapshots = '{interface}/triage'\nmodels = ['recent', 'reporter', 'naive-bayes']\n"

ROUTES = {
    "POST /api/suggest": lambda report, key: {"json": report},
    "POST /api/suggest key": lambda report, key: {"json": {"key": key}},
    "GET /api/suggest": lambda report, key: {"params": report},
    "GET /api/run": lambda report, key: {},
}
"""Each gives the keywords of a request about a `report` that is new, or the `key` of one of the run's."""
