"""The ranker's learnt parts. `python -m training.ranker` makes them."""

from dataclasses import dataclass, fields
from functools import cache
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from embedstore.vectors import Floats
from kbindex.core.artefacts import Arrays
from kbindex.core.checksums import file_checksum

WEIGHTS_FILE = Path(__file__).with_name("weights.safetensors")


@dataclass
class Network:
    """Layers of a matrix whose last row is its bias, with ReLUs between them. It scores each row of features."""

    layers: list[Floats]

    @classmethod
    def read(cls, path: Path) -> Network:
        from safetensors.numpy import load_file

        return cls([layer for _, layer in sorted(load_file(path).items())])

    def write(self, path: Path) -> None:
        from safetensors.numpy import save_file

        save_file({str(at): np.ascontiguousarray(layer) for at, layer in enumerate(self.layers)}, path)

    def hidden(self, features: Floats) -> Floats:
        values = features[:, : len(self.layers[0]) - 1]
        for layer in self.layers[:-1]:
            values = values @ layer[:-1]
            values += layer[-1]
            np.maximum(values, 0, out=values)
        return values

    def __call__(self, features: Floats) -> Floats:
        scores: Floats = self.hidden(features) @ self.layers[-1][:-1, 0] + self.layers[-1][-1, 0]
        return scores


@dataclass
class Weights:
    shortlist: Network  # which of a name's matches are worth reading
    spans: Network  # whether a KB's name should replace the model's spans
    alone: Network  # a mention's candidates, before the other mentions are heard
    together: Network  # and after
    mention_axes: Floats
    entity_axes: Floats
    entity_types: Floats
    priors: Arrays
    revision: int = 0

    @classmethod
    def read(cls, path: Path) -> Weights:
        from safetensors.numpy import load_file

        arrays = load_file(path)
        parts: dict[str, Any] = {"priors": {name: own for name, own in arrays.items() if name.startswith("prior_")}}
        for field in fields(cls):
            if field.type is Network:
                names = takewhile(arrays.__contains__, (f"{field.name}.{at}" for at in count()))
                parts[field.name] = Network([arrays[name] for name in names])
            elif field.name in arrays:
                parts[field.name] = arrays[field.name]
        return cls(**parts, revision=file_checksum(path))

    def write(self, path: Path) -> None:
        from safetensors.numpy import save_file

        arrays = dict(self.priors)
        for name, part in vars(self).items():
            if isinstance(part, Network):
                arrays |= {f"{name}.{at}": layer for at, layer in enumerate(part.layers)}
            elif isinstance(part, np.ndarray):
                arrays[name] = part
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)


@cache
def shipped_weights() -> Weights:
    return Weights.read(WEIGHTS_FILE)
