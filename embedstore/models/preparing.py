"""Converting a Hugging Face model to int8, once. Afterwards it runs without torch or transformers."""

import hashlib
import tempfile
from multiprocessing import current_process
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from embedstore.models.hub import model_folder
from kbindex.core import tasks
from kbindex.core.errors import KbindexError, ModelError, require_extra
from kbindex.core.files import cache_folder
from kbindex.core.progress import notice
from kbindex.core.publish import staged

_VERSION = 1
_PROBE = "Ada Lovelace met Charles Babbage in London, and wrote about his engine in 1843."
_LEAST_AGREEMENT = 0.97


class ModelKey(Struct, frozen=True):
    """`layer` counts from 1, and None is the last. A `tagger` gives its labels' logits instead of hidden states."""

    model: str
    revision: str
    layer: int | None = None
    tagger: bool = False


class Prepared(Struct):
    converted: bool
    width: int
    layers: int
    longest: int
    prefix: list[int]
    suffix: list[int]
    labels: list[str]


def prepare(key: ModelKey) -> tuple[Path, Prepared]:
    from filelock import FileLock

    folder = cache_folder() / "models" / hashlib.sha256(repr((_VERSION, key)).encode()).hexdigest()[:24]
    if not folder.exists():
        require_extra("models", f"The model {key.model}")
        source = model_folder(key.model, key.revision)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                notice(f"Preparing {key.model}. This happens once.")
                # In a process, so that torch's memory goes with it. A Dask worker is a daemon, which may have none.
                with tasks.threads(1) if current_process().daemon else tasks.processes(1) as runner:
                    list(runner.map(_convert, [(key, source, folder)]))
    return folder, msgspec.json.decode((folder / "prepared.json").read_bytes(), type=Prepared)


def load_torch_model(key: ModelKey, source: Path) -> Any:
    require_extra("models", f"The model {key.model}")
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    safely = {"trust_remote_code": False, "local_files_only": True}
    config = transformers.AutoConfig.from_pretrained(source, **safely)
    if key.tagger and not any(name.endswith("ForTokenClassification") for name in config.architectures or []):
        raise ModelError(f"{key.model} is not a token-classification model. Try --finder dslim/bert-base-NER.")
    if key.layer is not None:
        if not 1 <= key.layer <= config.num_hidden_layers:
            raise ModelError(f"{key.model} has layers 1 to {config.num_hidden_layers}. Choose one of them.")
        config.num_hidden_layers = key.layer
    kind = transformers.AutoModelForTokenClassification if key.tagger else transformers.AutoModel
    model = kind.from_pretrained(source, config=config, use_safetensors=True, dtype=torch.float32, **safely)
    return (model.get_encoder() if config.is_encoder_decoder else model).eval()


def _convert(job: tuple[ModelKey, Path, Path]) -> None:
    import torch
    import transformers

    key, source, folder = job
    try:
        model = load_torch_model(key, source)
        tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False, local_files_only=True)
        tokenizer.backend_tokenizer.no_padding()  # some tokenizer files ask for it
        probe = tokenizer.backend_tokenizer.encode(_PROBE)
        with torch.inference_mode():
            expected = model(torch.tensor([probe.ids]))[0][0].numpy()
        words = [at for at, sequence in enumerate(probe.sequence_ids) if sequence is not None]
        if tokenizer.backend_tokenizer.get_vocab_size() <= len(tokenizer.all_special_ids):
            raise ValueError("its tokenizer has no vocabulary")
    except KbindexError:
        raise
    except Exception as error:  # transformers has no common base for a model that it cannot load
        raise ModelError(
            f"Cannot load {key.model} as a text encoder ({' '.join(str(error).split())[:200]}). It needs a config, "
            "a fast tokenizer and safetensors weights; pickled weights and remote code are never run."
        ) from None
    config = model.config
    with staged(folder) as draft:
        converted = _to_int8(key, model, tokenizer, draft, probe.ids, expected)
        draft.mkdir(exist_ok=True)
        tokenizer.backend_tokenizer.save(str(draft / "tokenizer.json"))
        prepared = Prepared(
            converted,
            expected.shape[1],
            config.num_hidden_layers,
            min(tokenizer.model_max_length, getattr(config, "max_position_embeddings", 514) - 2),
            probe.ids[: words[0]],
            probe.ids[words[-1] + 1 :],
            [config.id2label[index] for index in range(expected.shape[1])] if key.tagger else [],
        )
        (draft / "prepared.json").write_bytes(msgspec.json.encode(prepared))


def _to_int8(key: ModelKey, model: Any, tokenizer: Any, draft: Path, ids: list[int], expected: Any) -> bool:
    """False where CTranslate2 lacks the architecture, or does not reproduce the model."""
    import ctranslate2

    from embedstore.models.backends import Int8Backend

    with tempfile.TemporaryDirectory(dir=draft.parent) as shortened:
        model.base_model.save_pretrained(shortened)
        tokenizer.save_pretrained(shortened)
        try:
            ctranslate2.converters.TransformersConverter(shortened).convert(str(draft), quantization="int8")
            if key.tagger:
                head = model.classifier
                np.save(draft / "head.npy", np.column_stack([head.weight.detach().numpy(), head.bias.detach().numpy()]))
            actual = Int8Backend(draft, 1).forward([ids])[0]
        except ValueError, RuntimeError, AttributeError, AssertionError, KeyError, NotImplementedError:
            return False
    cosines = (actual * expected).sum(1) / np.linalg.norm(actual, axis=1) / np.linalg.norm(expected, axis=1)
    return bool(cosines.mean() > _LEAST_AGREEMENT)
