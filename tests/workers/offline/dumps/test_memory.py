"""Memory is bounded by size, not by a count of rows."""

import gzip
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# A process's ru_maxrss starts from its parent's, but VmHWM does not.
READER = """
import pathlib, re, sys
from douse.workers.offline.dumps import Row, read_dump
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
idle = peak()
print(sum(type(row) is Row for row in read_dump(pathlib.Path(sys.argv[1]))), (peak() - idle) >> 10)
"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


def read(path):
    """The number of comments, and the megabytes that reading them took."""
    output = subprocess.check_output([sys.executable, "-c", READER, path], timeout=300)
    return tuple(map(int, output.split()))


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("id,text\n", "1,%s\n", ""),
        ("", '{"text": "%s"}\n', ""),
        ('{"data": [', '{"text": "%s"},', "1]}"),
    ],
    ids=["CSV", "JSON Lines", "JSON"],
)
def test_rows_of_15_megabytes(tmp_path, start, row, end):
    parts = [gzip.compress(part.encode(), 1) for part in (start, row % ("word " * 3_000_000), end)]
    (tmp_path / "dump").write_bytes(parts[0] + parts[1] * 20 + parts[2])
    comments, megabytes = read(tmp_path / "dump")
    assert comments == 20
    assert megabytes < 250  # The rows add up to 300.


@pytest.mark.parametrize("distinct", [False, True])
def test_parquet_of_long_texts(tmp_path, distinct):
    def part(start):
        ids = range(start, start + 500)
        return pa.table({"id": ids, "text": [f"{n * distinct}" + "word " * 20_000 for n in ids]})

    with pq.ParquetWriter(tmp_path / "dump", part(0).schema) as writer:
        for start in range(0, 5000, 500):
            writer.write_table(part(start))
    comments, megabytes = read(tmp_path / "dump")
    assert comments == 5000
    assert megabytes < 250  # The texts add up to 500.
