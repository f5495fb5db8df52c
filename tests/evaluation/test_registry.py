from bugmill.evaluation.registry import TASK_EVALUATORS
from bugmill.evaluation.report.plots import PLOT_FUNCTIONS
from bugmill.tasks import TASKS


def test_every_task_has_an_evaluator_whose_plots_exist():
    assert TASK_EVALUATORS.keys() == TASKS.keys()
    plot_names = {
        name for evaluator in TASK_EVALUATORS.values() for name in evaluator.presentation.plot_names
    }
    assert plot_names == PLOT_FUNCTIONS.keys()
