"""Loads a transformers model and its tokenizer: safetensors only, and none of its own code."""

from pathlib import Path
from typing import Any

from .scorer import ModelError

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def load_pretrained(name: str, auto_class: str) -> tuple[Any, Any, set[str]]:
    """The model and tokenizer of `hf:REPO` or `hf:FOLDER`, and the weights that it lacks."""
    if not (given := name.removeprefix("hf:")):
        raise ModelError("hf: needs a repository or a folder after it, as in hf:OWNER/NAME")
    try:
        import transformers
        from transformers.utils import logging
        from transformers.utils.hub import cached_file
    except ImportError:
        raise ModelError(f"{name} needs an extra: pip install 'douse[transformers]'") from None
    source = str(Path(given).expanduser())
    if given.startswith((".", "/", "~")) and not Path(source).is_dir():
        raise ModelError(f"cannot load {name}: there is no such folder")
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        # Left to itself, transformers would take them from a pull request or a conversion service.
        if not any(
            cached_file(source, file, _raise_exceptions_for_missing_entries=False)
            for file in _WEIGHTS
        ):
            raise OSError("it has no safetensors weights, and douse does not load .bin files")
        model, loaded = getattr(transformers, auto_class).from_pretrained(
            source,
            config=config,
            trust_remote_code=False,
            use_safetensors=True,
            dtype="float32",
            output_loading_info=True,
        )
        # Splitting keeps a comment's own "[SEP]" from acting as a control token.
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            source, trust_remote_code=False, split_special_tokens=True
        )
    except Exception as error:  # The hub, safetensors and tokenizers each raise their own kinds.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise ModelError(f"cannot load {name}: {cause}") from None
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
    return model, tokenizer, loaded["missing_keys"]
