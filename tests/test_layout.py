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
