"""The built wheel, outside the checkout, beside only the libraries that the base install brings."""

import ast
import os
import shutil
import subprocess
import sys
from importlib.metadata import PathDistribution, distribution, packages_distributions
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bugmill.common import extras
from bugmill.datasets.synthetic import generate_reports
from tests.conftest import ROOT, skip_or_fail

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The directory of the unpacked wheel."""
    directory = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", directory]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with ZipFile(next(directory.glob("*.whl"))) as archive:
        archive.extractall(directory / "site")
    return directory / "site"


def get_requirements(package, extra="", **markers):
    requirements, markers = map(Requirement, package.requires or ()), markers | {"extra": extra}
    return {canonicalize_name(n.name) for n in requirements if not n.marker or n.marker.evaluate(markers)}


def get_declared_requirements(wheel, extra="", **markers):
    return get_requirements(PathDistribution(next(wheel.glob("*.dist-info"))), extra, **markers)


@pytest.fixture(scope="module")
def run_base_install(wheel, tmp_path_factory):
    """Run the command where nothing else is installed."""
    directory, pending, seen = tmp_path_factory.mktemp("base"), get_declared_requirements(wheel), set()
    (directory / "site").mkdir()
    while pending:
        seen.add(name := pending.pop())
        package = distribution(name)
        pending |= get_requirements(package) - seen
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (directory / "site" / top).exists():
                (directory / "site" / top).symlink_to(package.locate_file(top))

    def run(*arguments, **variables):
        env = (
            os.environ
            | {"PYTHONPATH": f"{wheel}{os.pathsep}{directory / 'site'}", "HOME": str(directory)}
            | variables
        )
        command = [sys.executable, "-S", "-m", "bugmill", *arguments]
        return subprocess.run(command, cwd=directory, env=env, capture_output=True, text=True)

    return run


def test_the_wheel_holds_every_file_of_the_source(wheel):
    def list_files(directory):
        found = (file.relative_to(directory) for file in directory.rglob("*") if file.is_file())
        return {file.as_posix() for file in found if "__pycache__" not in file.parts}

    assert (
        list_files(wheel / "bugmill")
        == list_files(ROOT / "src/bugmill")
        >= {"py.typed", "warehouse/schema.sql"}
    )


def test_every_library_that_is_imported_is_declared(wheel):
    imported = set()
    for file in (wheel / "bugmill").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [n.name for n in node.names]
                imported |= {name.partition(".")[0] for name in names}
    providers = {
        module: set(map(canonicalize_name, names)) for module, names in packages_distributions().items()
    }
    known = get_declared_requirements(wheel, "all", python_version="3.13") | get_declared_requirements(
        wheel, "cluster"
    )
    libraries = imported - sys.stdlib_module_names - {"bugmill"}
    assert {module for module in libraries if not providers.get(module, {module}) & known} == set()
    in_all = get_declared_requirements(wheel, "all", python_version="3.14") - get_declared_requirements(wheel)
    assert {name for module in extras.MODULES for name in providers[module]} == in_all
    assert "ray" in get_declared_requirements(wheel, "cluster") - in_all


def test_the_base_install_makes_datasets_and_names_the_extra_for_the_rest(run_base_install, serve):
    url = serve(generate_reports(300), "jira").url
    for line in (
        f"harvest {url} -w warehouse",
        "stats -w warehouse",
        "build triage -w warehouse --out triage",
        "build pairs -w warehouse --out pairs",
        "audit pairs",
        "export triage --out shared",
    ):
        process = run_base_install(*line.split())
        assert process.returncode == 0, process.stderr
    for line in (
        "train triage --out model",
        "train triage --out model --model cnn",
        "train pairs --out model",
        "vectors triage --out words.npz",
        "sweep grid.toml --out sweep",
        "demo --out demo",
        f"run {url} --out run",
        "serve run",
    ):
        process = run_base_install(*line.split())
        assert (process.returncode, "bugmill[all]" in process.stderr, "Traceback" in process.stderr) == (
            1,
            True,
            False,
        ), line


@pytest.mark.parametrize(("words", "offered"), [("sw", ["sweep"]), ("sweep --cl", ["--cluster"])])
def test_the_shell_completes_commands_and_options(run_base_install, words, offered):
    typed = {"COMP_WORDS": f"bugmill {words}", "COMP_CWORD": str(len(words.split()))}
    assert run_base_install(_BUGMILL_COMPLETE="complete_bash", **typed).stdout.split() == offered


@pytest.mark.integration
def test_the_base_install_works_on_the_newest_python(tmp_path, serve):
    """The other tests run on the newest that the extra `all` builds for."""
    if not (python := shutil.which("python3.15")):
        skip_or_fail("requirements Python 3.15")
    env = os.environ | {"PYENV_VERSION": "3.15"}
    subprocess.run([python, "-m", "venv", tmp_path], check=True, env=env)
    subprocess.run([tmp_path / "bin/pip", "install", "--quiet", "--no-compile", ROOT], check=True)
    url = serve(generate_reports(300), "bugzilla").url
    for line in (f"harvest {url} -w warehouse", "build triage -w warehouse --out triage", "audit triage"):
        process = subprocess.run([tmp_path / "bin/bugmill", *line.split()], cwd=tmp_path, capture_output=True)
        assert process.returncode == 0, process.stderr
