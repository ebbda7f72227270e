"""The built-in encoder as a torch module, for a GPU."""

from typing import Any

import numpy as np

from embedstore.models.builtin.files import dequantised, encoder_arrays
from embedstore.models.builtin.tokens import LAYERS

_LINEAR = {
    "attention.output.dense": "self_attention/linear_1",
    "intermediate.dense": "ffn/linear_0",
    "output.dense": "ffn/linear_1",
}
_NORMS = {"attention.output.LayerNorm": "self_attention/layer_norm", "output.LayerNorm": "ffn/layer_norm"}


def torch_model() -> Any:
    import torch
    import transformers

    arrays = encoder_arrays()

    def norm(ours: str, theirs: str) -> dict[str, Any]:
        return {f"{ours}.weight": arrays[f"{theirs}/gamma"], f"{ours}.bias": arrays[f"{theirs}/beta"]}

    words, shapes = dequantised("encoder/embeddings_0"), dequantised("encoder/embeddings_1")
    positions = arrays["encoder/position_encodings/encodings"]
    tables = {"word": words, "token_type": shapes, "position": positions}
    weights = {f"embeddings.{name}_embeddings.weight": table for name, table in tables.items()}
    weights |= norm("embeddings.LayerNorm", "encoder/layernorm_embedding")
    for number in range(LAYERS):
        ours, theirs = f"encoder.layer.{number}", f"encoder/layer_{number}"
        fused = f"{theirs}/self_attention/linear_0"
        thirds = zip(
            ("query", "key", "value"),
            np.split(dequantised(fused), 3),
            np.split(arrays[f"{fused}/bias"], 3),
            strict=True,
        )
        layers = {f"attention.self.{name}": (weight, bias) for name, weight, bias in thirds}
        layers |= {
            name: (dequantised(f"{theirs}/{own}"), arrays[f"{theirs}/{own}/bias"]) for name, own in _LINEAR.items()
        }
        for name, (weight, bias) in layers.items():
            weights |= {f"{ours}.{name}.weight": weight, f"{ours}.{name}.bias": bias}
        for name, own in _NORMS.items():
            weights |= norm(f"{ours}.{name}", f"{theirs}/{own}")
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=words.shape[1],
        num_hidden_layers=LAYERS,
        num_attention_heads=int(arrays["encoder/num_heads"]),
        intermediate_size=len(arrays["encoder/layer_0/ffn/linear_0/bias"]),
        max_position_embeddings=len(positions),
        type_vocab_size=len(shapes),
    )
    model = transformers.BertModel(config, add_pooling_layer=False)
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return model.eval()
