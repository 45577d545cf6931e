"""Labelled comments, for training and evaluation."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from operator import methodcaller
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..scorer import LABELS, ModelError
from ..text.digest import text_digest
from .cells import as_text, parse_label
from .columns import TEXT_NAMES, listed
from .kaggle import labels_file
from .sheet import Sheet, read_sheet

GROUP_COLUMNS = ("functionality", "identity", "template", "community", "group", "lang")

_DIGEST = "text_digest"
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    labels: tuple[str, ...]
    """Those of LABELS that the files have, in that order."""
    targets: NDArray[np.float32]
    """One row for each text and one column for each label, from 0 to 1. NaN is unknown."""
    weights: NDArray[np.float32]
    sources: NDArray[np.int64]
    """The index of each row's file among the paths."""
    ids: list[str]
    """The id column, or else the row's number in its file."""
    groups: dict[str, list[str]]
    """Each grouping column's values, empty where a row is in no group."""

    def target(self, label: str) -> NDArray[np.float32]:
        return self.targets[:, self.labels.index(label)]

    def known_labels(self) -> list[str]:
        """The labels that at least one row has a value for."""
        return [label for label in self.labels if not np.isnan(self.target(label)).all()]


def read_labelled(
    paths: Sequence[Path | Sheet],
    group_by: Sequence[str] = GROUP_COLUMNS,
    *,
    unlabelled: bool = False,
    decisions_as: str = "attack",
) -> Labelled:
    """Rows with no known label are left out, unless `unlabelled` asks for them.

    A file of texts without labels takes them by id from a file of labels without texts: one among
    `paths`, or else `NAME_labels.*` beside it, as with Jigsaw's `test.csv`. A file of labels
    with a `text_digest` column fills in the unknown labels of those texts, in every other file.
    Moderators' decisions fill in the label `decisions_as`.
    """
    given = [path if isinstance(path, Sheet) else read_sheet(Path(path)) for path in paths]
    sheets, by_digest = _paired([sheet.decisions_as(decisions_as) for sheet in given])
    files = list(sheets.values())
    texts = [text for sheet in files for text in sheet.texts()]
    labels = tuple(label for label in LABELS if any(s.column_of(label) for s in files + by_digest))
    optional = bool(labels) and (unlabelled or bool(by_digest))
    targets = np.concatenate([_targets(sheet, labels, optional) for sheet in files])
    for sheet in by_digest:
        _fill(targets, texts, sheet, labels)
    kept = np.any(~np.isnan(targets), axis=1) | unlabelled

    def gathered(read: Callable[[Sheet], Iterable[Any]]) -> list[Any]:
        return list(compress(chain.from_iterable(map(read, files)), kept))

    return Labelled(
        texts=list(compress(texts, kept)),
        labels=labels,
        targets=targets[kept],
        weights=np.array(gathered(_weights), np.float32),
        sources=np.repeat(list(sheets), [len(sheet.lines) for sheet in files])[kept],
        ids=gathered(lambda sheet: sheet.ids() or map(str, range(1, len(sheet.lines) + 1))),
        groups={
            name: gathered(methodcaller("parsed", name, lambda cell: as_text(cell).strip()))
            for name in group_by
            if any(sheet.find(name) for sheet in files)
        },
    )


def _paired(files: Sequence[Sheet]) -> tuple[dict[int, Sheet], list[Sheet]]:
    """The files of texts by their index, joined to their labels; and the labels by digest."""
    sheets = {i: s for i, s in enumerate(files) if s.find(*TEXT_NAMES) or not s.label_columns()}
    others = [sheet for index, sheet in enumerate(files) if index not in sheets]
    by_id = [sheet for sheet in others if not sheet.find(_DIGEST)]
    for sheet in sheets.values():
        unlabelled = sheet.find(*TEXT_NAMES) and not sheet.label_columns()
        if unlabelled and by_id:
            _join(sheet, by_id.pop(0))
        elif unlabelled and (beside := labels_file(Path(sheet.name))):
            _join(sheet, read_sheet(beside))
    if by_id or not sheets:
        unused = (by_id or others)[0]
        raise ModelError(
            f"{unused.name} has labels but no comment_text column, and no file of texts goes with "
            f"it; its columns are {listed(unused.header)}"
        )
    return sheets, [sheet for sheet in others if sheet.find(_DIGEST)]


def _join(texts: Sheet, labels: Sheet) -> None:
    text_ids, label_ids = texts.ids(), labels.ids()
    if text_ids is None or label_ids is None:
        raise ModelError(f"{texts.name} and {labels.name} both need an id column to be joined")
    row_of = {id_: row for row, id_ in enumerate(label_ids)}
    if len(row_of) < len(label_ids):
        raise ModelError(f"{labels.name} repeats an id, so it cannot be joined to {texts.name}")
    if missing := [id_ for id_ in text_ids if id_ not in row_of]:
        raise ModelError(
            f"{labels.name} lacks {len(missing):,} ids of {texts.name}: {listed(missing[:3])}"
        )
    for name, cells in labels.columns.items():
        texts.columns.setdefault(name, [cells[row_of[id_]] for id_ in text_ids])
    texts.fields |= labels.label_columns()


def _fill(targets: np.ndarray, texts: list[str], sheet: Sheet, labels: tuple[str, ...]) -> None:
    digests = sheet.parsed(_DIGEST, _parse_digest)
    given = dict(zip(digests, _targets(sheet, labels), strict=True))
    ours = list(map(text_digest, texts))
    if not (rows := [row for row, digest in enumerate(ours) if digest in given]):
        raise ModelError(f"no {_DIGEST} in {sheet.name} is that of a text in the other files")
    targets[rows] = np.where(np.isnan(targets[rows]), [given[ours[r]] for r in rows], targets[rows])


def _parse_digest(cell: Any) -> str:
    if not re.fullmatch("[0-9a-f]{16}", digest := as_text(cell).strip().lower()):
        raise ValueError("it must be 16 hex digits; a spreadsheet may have read it as a number")
    return digest


def _targets(sheet: Sheet, labels: tuple[str, ...], optional: bool = False) -> NDArray[np.float32]:
    columns = sheet.label_columns()
    if not (columns or optional):
        raise ModelError(
            f"{sheet.name} has no label column ({', '.join(LABELS)}, decision): "
            f"name one with --field, as in decision=COLUMN; its columns are {listed(sheet.header)}"
        )
    targets = np.full((len(sheet.lines), len(labels)), np.nan, np.float32)
    for label, column in columns.items():
        targets[:, labels.index(label)] = sheet.parsed(column, parse_label)
    if columns and np.isnan(targets).all():
        raise ModelError(f"{sheet.name} has no labelled rows: every label is empty or -1")
    return targets


def _weights(sheet: Sheet) -> list[float]:
    return sheet.parsed(sheet.find("weight") or "sample_weight", _parse_weight)


def _parse_weight(cell: Any) -> float:
    text = as_text(cell).strip()
    if _THOUSANDS_OR_DECIMAL.fullmatch(text):
        raise ValueError("that comma is ambiguous: write a decimal point and no separators")
    try:
        weight = float(text.replace(",", ".") or 1)
    except ValueError:
        weight = math.nan
    if not 0 <= weight < 1e30:
        raise ValueError("it must be a number, 0 or more")
    return weight
