"""The OpenMP spin count applies while a model's libraries load, and leaves the environment unchanged."""

import os
import subprocess
import sys

import pytest

from bugmill.models.openmp import limit_openmp_spinning

VARIABLES = ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")


@pytest.fixture(autouse=True)
def _clear_openmp_variables(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_load_model_class_configures_openmp_and_leaves_the_environment_unchanged():
    script = """if True:
        import os
        from bugmill.models.registry import load_model_class
        load_model_class("triage", "text")
        print(os.environ.get("GOMP_SPINCOUNT"))
    """
    environment = os.environ | {"OMP_DISPLAY_ENV": "verbose"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert process.stdout == "None\n"
    assert "GOMP_SPINCOUNT = '2000'" in process.stderr


@pytest.mark.parametrize(("name", "value"), [("GOMP_SPINCOUNT", "5"), ("OMP_WAIT_POLICY", "active")])
def test_limit_openmp_spinning_keeps_the_user_configuration(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with limit_openmp_spinning():
        assert {variable: os.environ[variable] for variable in VARIABLES if variable in os.environ} == {
            name: value
        }
    assert os.environ[name] == value
