import pytest

from tests.formats.samples import encode_json


@pytest.fixture
def write_exports(tmp_path):
    def write_files(**contents):
        directory = tmp_path / "in"
        directory.mkdir(exist_ok=True)
        for name, content in contents.items():
            (directory / name).write_bytes(
                content.encode() if isinstance(content, str) else encode_json(content)
            )
        return directory

    return write_files


@pytest.fixture
def warehouse(tmp_path):
    return tmp_path / "it's a warehouse"
