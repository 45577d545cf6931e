"""Imports point one way: workers to models, and workers to schemas."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("package", ["models", "schemas"])
def test_a_package_reaches_neither_out_of_itself_nor_for_a_service(package):
    files = list((ROOT / package).rglob("*.py"))
    assert files
    for file in files:
        depth = len(file.relative_to(ROOT / package).parts)
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level:
                assert node.level <= depth, f"{file}:{node.lineno}"
            elif isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [n.name for n in node.names]
                )
                tops = {name.partition(".")[0] for name in names}
                assert not tops & {"douse", "faust", "kafka", "aiokafka", "redis"}, file


DOORS = {"stream", "http", "offline", "cli"}
PUBLISHES_TO_KAFKA = {("offline", "stream"), ("http", "stream")}


def test_the_core_imports_no_door_and_no_door_another():
    crossings = set()
    for file in (ROOT / "workers").glob("*/**/*.py"):
        parts = file.relative_to(ROOT / "workers").parts
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                crossings.add((parts[0], (node.module or node.names[0].name).partition(".")[0]))
    assert ("http", "core") in crossings
    # The commands start the other doors.
    assert {(a, b) for a, b in crossings if b in DOORS and a != "cli"} <= PUBLISHES_TO_KAFKA
