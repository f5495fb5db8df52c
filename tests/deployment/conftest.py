from tests.deployment.runs import finished_run, report_rows, run_copy  # noqa: F401
