import random

import pytest

from douse.models.data import streams
from douse.models.data.streams import Source
from douse.models.scorer import ModelError
from support.packing import PACKERS, tarred, zipped

_random = random.Random(0)
LINES = [f"é{_random.getrandbits(128)}\n" for _ in range(20_000)]
DATA = "".join(LINES).encode()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "no-extension"


@pytest.mark.parametrize("packing", PACKERS)
def test_packing_is_found_from_the_contents(path, packing):
    path.write_bytes(PACKERS[packing](DATA))
    with Source(path) as source:
        assert 0 < source.progress() < 0.7
        assert list(source.lines()) == LINES
        assert source.progress() > 0.99


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zst"])
def test_a_truncated_archive_gives_its_whole_lines_and_then_an_error(path, packing):
    packed = PACKERS[packing](DATA)
    path.write_bytes(packed[: len(packed) * 3 // 4])
    lines = []
    with Source(path) as source, pytest.raises(ModelError, match="truncated"):
        lines.extend(source.lines())
    assert len(lines) > len(LINES) / 2
    assert lines == LINES[: len(lines)]


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zst"])
def test_archives_joined_end_to_end_are_read_whole(path, packing):
    path.write_bytes(PACKERS[packing](b"one\n") + PACKERS[packing](b"two\n"))
    with Source(path) as source:
        assert list(source.lines()) == ["one\n", "two\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_byte_order_marks(path, encoding):
    path.write_bytes("café\r\n🌷".encode(encoding))
    with Source(path) as source:
        assert list(source.lines()) == ["café\r\n", "🌷"]


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (zipped(**{"a": b"1", "\x1b[2J": b"2"}), r"holds 2 files \('\\x1b\[2J', 'a'\)"),
        (zipped(a=DATA)[:5000], "truncated"),
        (b"\x1f\x8bnot gzip at all", "damaged"),
    ],
    ids=["two files", "cut zip", "damaged"],
)
def test_what_cannot_be_opened_is_explained(path, contents, message):
    path.write_bytes(contents)
    with pytest.raises(ModelError, match=message):
        Source(path)


def test_a_missing_file_or_a_folder_is_explained(path):
    with pytest.raises(ModelError, match="No such file"):
        Source(path)
    with pytest.raises(ModelError, match="directory"):
        Source(path.parent)


def test_an_endless_line_is_refused(path):
    path.write_bytes(PACKERS["gz"](b"x" * 2 * streams.MAX_ROW_SIZE))
    with Source(path) as source, pytest.raises(ModelError, match="a line of over"):
        list(source.lines())


def test_pzstds_leading_frame_and_a_tar_of_one_file(path):
    skippable_frame = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    for contents in skippable_frame + PACKERS["zst"](b"one\n"), tarred(**{"./a": b"one\n"}):
        path.write_bytes(contents)
        with Source(path) as source:
            assert list(source.lines()) == ["one\n"]
