"""Excel workbooks."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice, zip_longest
from typing import Any
from warnings import catch_warnings

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from ....models.data.cells import as_text
from ....models.data.columns import find_column, listed, plain_name
from ....models.data.delimited import HEADER_SEARCH_LINES, refuse_repeats
from ....models.data.records import Record
from ....models.data.streams import Source
from ....models.scorer import ModelError


class Worksheet:
    """The rows of the sheet that is `wanted`, or else of the first one that has a text column."""

    def __init__(
        self, source: Source, wanted: str | None, known: Collection[str], texts: Collection[str]
    ) -> None:
        self._name, self._done = source.name, 0
        # openpyxl warns of the styles and extensions that it drops.
        with self._explained(), catch_warnings(action="ignore"):
            sheets = load_workbook(source.seekable, read_only=True, data_only=True).worksheets
            sizes = {sheet.title: sheet.max_row for sheet in sheets}
            found = {sheet.title: _under_header(sheet, texts) for sheet in sheets}
        if not found or (wanted and wanted not in found):
            raise ModelError(f"{source.name} has no sheet {wanted!r}; it has {listed(found)}")
        with_text = [title for title, (header, _) in found.items() if find_column(header, texts)]
        title = wanted or [*with_text, max(found, key=lambda title: len(found[title][0]))][0]
        self.other_sheets = [] if wanted else with_text[1:]
        (self._header, self._rows), self._size = found[title], sizes[title]
        self.columns = list(filter(None, self._header))
        refuse_repeats(source.name, self.columns, set(map(plain_name, known)))

    def __iter__(self) -> Iterator[Record]:
        with self._explained():
            for number, cells in self._rows:
                self._done = number
                if "".join(cells).strip():
                    pairs = zip_longest(self._header, cells, fillvalue="")
                    yield number, {column: cell for column, cell in pairs if column}

    def progress(self) -> float:
        return min(1, self._done / (self._size or 1))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # openpyxl passes on whatever a damaged part raises.
            cause = str(error).partition("\n")[0]
            raise ModelError(f"{self._name} is not a readable workbook: {cause}") from None


def _under_header(sheet: Any, texts: Collection[str]) -> tuple[list[str], Iterator[Any]]:
    """The header is the first row that has a text column among others, as in CSV."""
    sheet.reset_dimensions()  # Some writers state them wrongly.
    rows = enumerate(([unescape(as_text(cell)) for cell in row] for row in sheet.values), 1)
    top = list(islice(rows, HEADER_SEARCH_LINES))
    headers = [[cell.strip() for cell in cells] for _, cells in top] or [[]]
    ranks = [(bool(find_column(h, texts)), min(2, len(set(h) - {""}))) for h in headers]
    at = ranks.index(max(ranks))
    return headers[at], chain(top[at + 1 :], rows)
