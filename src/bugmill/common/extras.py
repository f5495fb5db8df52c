"""Optional dependencies: the modules of the extra `all`, and gensim, which PyPI lacks for Python 3.14."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from bugmill.errors import BugmillError

MODULES = (
    "torch",
    "jinja2",
    "matplotlib",
    "sklearn",
    "Stemmer",
    "diskcache",
    "platformdirs",
    "h5py",
    "huggingface_hub",
    "joblib",
    "scikit_posthocs",
    "transformers",
    "onnx",
    "onnxruntime",
    "safetensors",
    "tokenizers",
    "pandas",
    "fastapi",
    "pydantic",
    "starlette",
    "uvicorn",
)


def format_install_hint(module: str, extra: str = "all") -> str:
    if module == "gensim" and sys.version_info >= (3, 14):
        return "This needs gensim, beside bugmill[all]; install it from conda-forge, as the README shows."
    command = f"pip install '.[{extra}]'"
    return f"This needs {module}; install the extra bugmill[{extra}], in a clone with `{command}`."


@contextmanager
def translate_import_errors() -> Iterator[None]:
    """Raise a `BugmillError` with an install hint if the block fails to import one of `MODULES`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (library := (error.name or "").partition(".")[0]) not in MODULES:
            raise
        raise BugmillError(format_install_hint(library)) from error


def require_modules(*modules: str, extra: str = "all") -> None:
    """Raise a `BugmillError` with an install hint if one of `modules` is missing. Imports none of them."""
    for module in modules:
        if not find_spec(module):
            raise BugmillError(format_install_hint(module, extra))
