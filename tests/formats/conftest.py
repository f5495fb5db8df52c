import pytest

from tests.formats.samples import FileContents


@pytest.fixture
def read_export(tmp_path):
    """A function that reads bytes or text as a file without an extension."""

    def read_content(content, **settings):
        path = tmp_path / "export"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return FileContents(path, **settings)

    return read_content
