"""Finding a model's files, and the revision that pins them."""

import os
from pathlib import Path

from kbindex.core.checksums import file_checksum
from kbindex.core.errors import KbindexError, ModelError, require_extra

_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
# Stores of format 1 hold this alias. It is known here so that they work offline.
_KNOWN_ALIASES = {"bert-base-uncased": "google-bert/bert-base-uncased"}


def resolve(model: str) -> tuple[str, str]:
    """A model's full name and its revision: a hub commit, or a checksum of local files."""
    if Path(model).exists():
        return str(Path(model).resolve()), checksum(Path(model))
    folder = model_folder(model, None)
    # A cached model lies in models--OWNER--NAME/snapshots/REVISION.
    cached_as = folder.parent.parent.name.removeprefix("models--").replace("--", "/")
    return _KNOWN_ALIASES.get(cached_as, cached_as), folder.name


def checksum(path: Path) -> str:
    crc = 0
    for file in [path] if path.is_file() else sorted(file for pattern in _FILES for file in path.glob(pattern)):
        crc = file_checksum(file, crc)
    return f"crc32-{crc:08x}"


def require_unchanged(path: Path, revision: str) -> None:
    if not path.exists() or checksum(path) != revision:
        raise ModelError(f"The model {path} is gone or has changed since the store was made. Put the original back.")


def model_folder(model: str, revision: str | None) -> Path:
    """The model's files. The network is used only if they are not cached."""
    if Path(model).is_absolute() and revision:
        require_unchanged(Path(model), revision)
        return Path(model)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import huggingface_hub

    try:
        # Asking the cache alone spares importing the hub's client, which takes longer than linking a sentence.
        full = _KNOWN_ALIASES.get(model, model)
        for name in (full, *(alias for alias, meant in _KNOWN_ALIASES.items() if meant == full)):
            cached = huggingface_hub.try_to_load_from_cache(name, "config.json", revision=revision)
            if isinstance(cached, str) and _is_whole(Path(cached).parent):
                return Path(cached).parent
        require_extra("models", f"The model {model}")  # before a download that would be of no use
        # Its client overflows on a timeout of years, which is how people say "wait".
        constants = huggingface_hub.constants
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
        if "/" not in full:  # the hub answers to an old alias, but its Xet storage does not
            full = huggingface_hub.model_info(full).id
        return Path(
            huggingface_hub.snapshot_download(full, revision=revision, allow_patterns=_FILES, ignore_patterns=["*/*"])
        )
    except KbindexError:
        raise
    except Exception as error:  # the hub's client, its HTTP library and its validators each have their own
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].split(". ")[0][:200]
        raise ModelError(
            f"The model {model!r} is no local path, is not cached, and cannot be downloaded ({reason}). Check "
            f"the name on huggingface.co. For offline use, run `hf download {model}` while online."
        ) from None


def _is_whole(folder: Path) -> bool:
    has_words = any((folder / name).exists() for name in ("tokenizer.json", "vocab.txt", "vocab.json"))
    return has_words and (folder / "config.json").exists() and any(folder.glob("*.safetensors"))
