"""A trained network as the files that the package ships."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2 import specs
from safetensors.numpy import save

from embedstore.models.builtin.files import HEADS_FILE, MODEL_FILE, TOKENIZER_FILE
from embedstore.models.builtin.tokens import WINDOW
from training.encoder.batches import make_tokenizer
from training.encoder.network import Network


def export(network: Network, folder: Path) -> None:
    weights = {name: tensor.detach().cpu().numpy() for name, tensor in network.state_dict().items()}
    tokenizer, config = make_tokenizer(), network.bert.config
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / TOKENIZER_FILE), pretty=False)
    copies = {name: array.copy() for name, array in weights.items()}  # quantising scales them in place
    spec = _encoder_spec(copies, config.num_hidden_layers, config.num_attention_heads)
    spec.config.layer_norm_epsilon = config.layer_norm_eps
    spec.config.unk_token = "[UNK]"
    spec.register_vocabulary(list(map(tokenizer.id_to_token, range(tokenizer.get_vocab_size()))))
    spec.validate()
    spec.optimize(quantization="int8")
    with tempfile.TemporaryDirectory() as scratch:
        spec.save(scratch)
        for name in (MODEL_FILE, "config.json", "vocabulary.json"):
            (folder / name).write_bytes(Path(scratch, name).read_bytes())
    heads = {name: array.astype(np.float16) for name, array in weights.items() if not name.startswith("bert.")}
    own, words = weights["entities.own"], weights["bert.embeddings.word_embeddings.weight"]
    steps = np.maximum(abs(own).max(1), 1e-9) / 127
    heads |= {
        "entities.own": np.rint(own / steps[:, None]).astype(np.int8),
        "entities.own_step": steps,
        "entities.word_centre": words.mean(0),
        "entities.word_length": np.linalg.norm(words - words.mean(0), axis=1).mean(keepdims=True),
    }
    (folder / HEADS_FILE).write_bytes(save(heads))


def _encoder_spec(weights: dict[str, Any], layers: int, heads: int) -> Any:
    def of(*names: str) -> tuple[Any, ...]:
        return tuple(np.concatenate([weights[f"bert.{name}.{part}"] for name in names]) for part in ("weight", "bias"))

    encoder = specs.TransformerEncoderSpec(
        layers,
        heads,
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=specs.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    for table, name in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        table.weight = weights[f"bert.embeddings.{name}_embeddings.weight"]
    encoder.position_encodings.encodings = weights["bert.embeddings.position_embeddings.weight"][: WINDOW + 2]
    encoder.layernorm_embedding.gamma, encoder.layernorm_embedding.beta = of("embeddings.LayerNorm")
    for number, layer in enumerate(encoder.layer):
        at, attention, ffn = f"encoder.layer.{number}", layer.self_attention, layer.ffn
        attention.linear[0].weight, attention.linear[0].bias = of(
            *(f"{at}.attention.self.{part}" for part in ("query", "key", "value"))
        )
        attention.linear[1].weight, attention.linear[1].bias = of(f"{at}.attention.output.dense")
        attention.layer_norm.gamma, attention.layer_norm.beta = of(f"{at}.attention.output.LayerNorm")
        ffn.linear_0.weight, ffn.linear_0.bias = of(f"{at}.intermediate.dense")
        ffn.linear_1.weight, ffn.linear_1.bias = of(f"{at}.output.dense")
        ffn.layer_norm.gamma, ffn.layer_norm.beta = of(f"{at}.output.LayerNorm")
    return specs.TransformerEncoderModelSpec(encoder)
