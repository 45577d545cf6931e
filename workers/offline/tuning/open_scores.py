"""Opens a replay's output, or else scores a labelled file as `douse replay` would."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from ....schemas.errors import UserError
from ....schemas.settings import Output, Settings
from ..dumps import Row, read_dump
from ..replay.files import Files
from ..replay.inputs import Inputs
from ..replay.output import ReplayOutput
from ..replay.to_files import replay_to_files

_SAMPLE_ROWS = 1000


def open_scores(path: Path, settings: Settings, fields: Mapping[str, str]) -> ReplayOutput:
    """`fields` are those that the user named."""
    if not (path.is_file() or path.is_dir()) or Files.around(path).summary.exists():
        if fields and path.is_file():
            raise UserError(f"{path} is a replay's output: --field is for a labelled file")
        return ReplayOutput(path)
    inputs = Inputs([path], _labelled_fields(path, settings, fields), html=settings.html)
    with TemporaryDirectory() as folder:
        files = Files.beside(Path(folder, "verdicts.parquet"))
        settings = settings.model_copy(update={"output": Output(text=True)})
        replay_to_files(inputs, files, settings, None, resume=False)
        inputs.print_counts("scored", None)
        inputs.require_whole("Nothing was tuned")
        replay = ReplayOutput(files.verdicts)
    replay.path = path
    return replay


def _labelled_fields(path: Path, settings: Settings, given: Mapping[str, str]) -> dict[str, str]:
    """The desk's fields have their own names, wherever the platform's messages keep them."""
    for fields in ({**settings.fields.paths, **given}, dict(given)):
        with suppress(UserError), read_dump(path, fields) as dump:
            if any(isinstance(row, Row) and row.labels for row in islice(dump, _SAMPLE_ROWS)):
                return fields
    if given:
        return {**settings.fields.paths, **given}
    raise UserError(
        f"{path}.summary.json is missing: keep it beside the output of `douse replay`. "
        "For a file of labelled comments, pass --field decision=COLUMN"
    )
