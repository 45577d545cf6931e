"""One `douse train`: checks the request, reads the files, fits and writes the model's folder."""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from ..data.labelled import read_labelled
from ..data.sheet import Sheet, decision_label, read_sheet
from ..folder import Model, read_model, write_model
from ..loading import check_device, model_folder
from ..recipes import Recipe, find_recipe
from ..scorer import LABELS, ModelError
from .distilling import with_labels
from .examples import Rows
from .fitting import Fitted, fit
from .hyperparameters import search
from .job import Job

_FINE_TUNING_PACE = 0.25
_ROW_SETTINGS = ("validation", "extra_weight")
_EPOCH_SETTINGS = ("epochs", "batch", "learning_rate", "draws", "round", "harden", "window")
_SHAPE_SETTINGS = ("vocabulary", "width", "hidden", "layers", "markup")


@dataclass(frozen=True)
class Request:
    recipe: str
    data: Sequence[Path]
    out: Path
    settings: Sequence[str] = ()
    vectors: Sequence[str] = ()
    teacher: str | None = None
    base: str | None = None
    seed: int = 0
    folds: int = 0
    search_starts: int = 0
    device: str = "auto"
    resume: bool = False
    read: Callable[[Path], Sheet] = read_sheet


def train(request: Request, progress: Progress) -> Fitted:
    check_device(request.device)
    base = read_model(model_folder(request.base)) if request.base else None
    if request.teacher and not request.teacher.startswith("hf:"):
        read_model(model_folder(request.teacher))  # Fail now, and not after hours of training.
    recipe, base = _recipe_and_base(request, base)
    labels, rows = _read(request, base, unlabelled=recipe.distil != "none")
    if base and labels != base.labels:
        if recipe.distil == "none":
            new = next(label for label in labels if label not in base.labels)
            raise ModelError(f"{base.name} has no {new} label to fine-tune")
        base = with_labels(base, labels)
    record: dict[str, Any] = {
        "recipe": {"name": request.recipe, **asdict(recipe)},
        "seed": request.seed,
        "data": [
            {**_identify(path), "rows": int((rows.sources == index).sum())}
            for index, path in enumerate(request.data)
        ],
        "vectors": [v if v.startswith("hf:") else _identify(Path(v)) for v in request.vectors],
        "teacher": request.teacher,
        "from": base.name if base else None,
    }
    # Beside the model's folder, which must never hold a pickle or half a training.
    workspace = Path(f"{request.out.resolve()}.checkpoint")
    rows = replace(rows, sources=rows.sources - rows.sources[0])  # a file of labels has no rows
    job = Job(
        labels, rows, rows, workspace, tuple(request.vectors), request.teacher, base,
        request.seed, request.device, progress,
    )  # fmt: skip
    places = rows.places(request.seed)
    whole = _split(job, places < recipe.validation)
    fold_of = (places * request.folds).astype(int)
    fold_jobs = [_split(job, fold_of == fold) for fold in range(request.folds)]
    _open_workspace(workspace, request, record)
    if request.search_starts:
        recipe = search(recipe, whole, request.search_starts)
        record["recipe"] |= asdict(recipe)
    folds = [fit(recipe, fold_job).metrics for fold_job in fold_jobs]
    fitted = fit(recipe, whole)
    if folds:
        fitted.metrics["folds"] = folds
    record |= {"metrics": fitted.metrics, "history": fitted.history}
    write_model(request.out, replace(fitted.model, record=record))
    shutil.rmtree(workspace)
    return fitted


def _recipe_and_base(request: Request, base: Model | None) -> tuple[Recipe, Model | None]:
    """Joining and distilling start from a two-stage model's first stage. Fine-tuning takes both."""
    recipe, first = find_recipe(request.recipe), base and (base.first or base)
    if recipe.encoder == "transformer" or recipe.refer:
        recipe = _staged(recipe, request, base)
    else:
        recipe = _single_stage(recipe, request, first)
    return recipe, first if recipe.refer or recipe.distil != "none" else base


def _single_stage(recipe: Recipe, request: Request, base: Model | None) -> Recipe:
    if base:
        # The shape comes from the base, so one network's recipe can fine-tune another.
        kind = (base.architecture.encoder == "linear", bool(base.vocabulary.words))
        if (recipe.encoder == "linear", bool(recipe.vocabulary)) != kind:
            raise ModelError(
                f"{request.base} was not made by a recipe like {request.recipe}: "
                f"name linear for a linear model, char-lstm for one of characters, or else default"
            )
        if base.pieces:
            raise ModelError(f"{request.base} is a transformer alone: name the recipe transformer")
        recipe = replace(
            recipe,
            **asdict(base.architecture) | {"markup": base.architecture.markup or recipe.markup},
        )
    if recipe.distil != "none":
        if not (base and request.teacher):
            raise ModelError(
                f"the recipe {request.recipe} distils --teacher into --from: give both. "
                "To fine-tune a shipped model, name the recipe default or linear"
            )
    elif base:
        # Small steps on all of the user's rows as they are: the base has had the rest.
        recipe = replace(
            recipe, teachers=(), extra_weight=1.0, clean_share=1.0,
            harden=0.0, temperature=1.0, learning_rate=recipe.learning_rate * _FINE_TUNING_PACE,
            batch=32, epochs=4, patience=2, gate_epochs=0,
        )  # fmt: skip
    recipe = recipe.changed(request.settings)
    if recipe.refer or recipe.keep:
        raise ModelError("refer is a setting of the recipe two-stage, and keep of prune")
    if recipe.encoder == "transformer":
        raise ModelError("--set cannot make a transformer: name the recipe transformer")
    reading = {"window": recipe.window, "sentences": recipe.sentences, "markup": recipe.markup}
    if base and recipe.architecture() != replace(base.architecture, **reading):
        raise ModelError("--set cannot change the shape of the model that --from gives")
    if recipe.encoder == "linear" and recipe.weighting == "mean":
        if not request.vectors:
            raise ModelError(f"{request.recipe} averages pretrained vectors: give --vectors FILE")
        if recipe.pairs or not recipe.vocabulary:
            raise ModelError("averaged vectors are of single words: set pairs=0 and a vocabulary")
    elif request.vectors and (base or not recipe.vocabulary):
        model = "the model that --from gives" if base else "a model that reads characters"
        raise ModelError(f"{model} cannot take word vectors: leave out --vectors")
    if recipe.stemming and not recipe.vocabulary:
        raise ModelError("a model that reads characters cannot stem words")
    return recipe


def _staged(recipe: Recipe, request: Request, base: Model | None) -> Recipe:
    """Checks a request for a second stage, or for joining or pruning two."""
    if request.search_starts or request.folds:
        raise ModelError(f"{request.recipe} takes neither --search nor --folds")
    if recipe.refer and not (base and request.teacher):
        raise ModelError("two-stage joins a model of words (--from) to a transformer (--teacher)")
    if recipe.keep and not (base and base.first):
        raise ModelError("prune takes a model of two stages, such as default, as --from")
    if recipe.keep and (request.teacher or request.vectors):
        raise ModelError("prune learns from --from alone: leave out --teacher and --vectors")
    if not (recipe.refer or recipe.keep) and base and (base.first or not base.pieces):
        raise ModelError(f"{request.base} was not made by the recipe transformer")
    if not base and not (request.teacher and len(request.vectors) == 1):
        raise ModelError("transformer needs --from, or else --vectors hf:REPO and a --teacher")
    if request.teacher and request.teacher.startswith("hf:"):
        raise ModelError(f"{request.recipe} takes one of douse's own models as its --teacher")
    changed, used = recipe.changed(request.settings), _settings_used(recipe, request)
    for name, value in asdict(changed).items():
        if name not in used and value != getattr(recipe, name):
            raise ModelError(f"--set {name} would do nothing here: only {', '.join(used)} apply")
    return changed


def _settings_used(staged: Recipe, request: Request) -> tuple[str, ...]:
    if staged.refer:
        pull_back = ["pull_back"] if request.vectors else []
        return ("refer", "refer_attack", *pull_back, *_ROW_SETTINGS)
    if staged.keep:
        return ("keep", *_EPOCH_SETTINGS, *_ROW_SETTINGS)
    shape = () if request.base else _SHAPE_SETTINGS
    return (*shape, "table_rate", *_EPOCH_SETTINGS, *_ROW_SETTINGS)


def _read(
    request: Request, base: Model | None, *, unlabelled: bool
) -> tuple[tuple[str, ...], Rows]:
    about = decision_label(base.labels if base else LABELS)
    sheets = list(map(request.read, request.data))
    data = read_labelled(sheets, unlabelled=unlabelled, decisions_as=about)
    if not data.weights.any():
        raise ModelError("every labelled row has a weight of 0, so there is nothing to learn")
    for label, column in zip(data.labels, data.targets[data.weights > 0].T, strict=True):
        classes = np.unique(column[~np.isnan(column)] >= 0.5)
        if len(classes) == 1:
            raise ModelError(
                f"every known {label} label is {int(classes[0])}, so there is nothing to learn: "
                f"add comments of the other class, or remove the column"
            )
    given = tuple(np.array(data.labels)[~np.isnan(data.targets).all(axis=0)].tolist())
    labels = tuple(label for label in LABELS if label in given or (base and label in base.labels))
    targets = np.full((len(data.texts), len(labels)), np.nan, np.float32)
    for label in given:
        targets[:, labels.index(label)] = data.targets[:, data.labels.index(label)]
    tags = data.groups.get("lang", [""] * len(data.texts))
    english = np.array([tag.lower()[:2] in ("", "en") for tag in tags])
    rows = Rows(data.texts, targets, data.weights, data.sources, english)
    return labels, rows.take(data.weights > 0)


def _split(job: Job, held_out: np.ndarray) -> Job:
    train, validation = job.train.take(~held_out), job.train.take(held_out)
    first_file = validation.sources == 0
    if not first_file.any() or len(np.unique(train.abusive())) < 2:
        raise ModelError(f"{len(job.train):,} comments are too few to hold some out for validation")
    return replace(job, train=train, validation=validation)


def _open_workspace(workspace: Path, request: Request, record: dict[str, Any]) -> None:
    if request.out.exists() and not request.out.is_dir():
        raise ModelError(f"{request.out} is a file: --out takes a folder")
    note, description = workspace / "run.json", json.dumps(record, indent=1)
    if request.resume:
        if not note.exists():
            raise ModelError(f"there is nothing to resume in {workspace}")
        if note.read_text() != description:
            raise ModelError(f"{note} records another recipe, seed or data, so it cannot resume")
    else:
        if note.exists() and len(list(workspace.iterdir())) > 1:
            raise ModelError(f"{workspace} holds an unfinished run: add --resume, or delete it")
        workspace.mkdir(parents=True, exist_ok=note.exists())
        note.write_text(description)


def _identify(path: Path) -> dict[str, str]:
    try:
        with path.open("rb") as file:
            return {"file": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
