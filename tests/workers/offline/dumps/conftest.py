import pytest

from douse.workers.offline.dumps import read_dump


@pytest.fixture
def dump_of(tmp_path):
    def dump_of(contents, html=False, **fields):
        path = tmp_path / "dump"
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return read_dump(path, fields, html)

    return dump_of
