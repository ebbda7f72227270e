"""Words and entities in one space, for the slides' models."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from embedstore.models.encoders import EncoderSpec, load_encoder
from embedstore.vectors import Floats, principal_axes, unit_rows
from entitylink.evidence.profiles import Profile
from entitylink.supervised.formulas import embedding_loss
from kbindex.core.tasks import core_count

MOST_DIMENSIONS = 128
MARGIN, POSITIVES, NEGATIVES, UNIGRAM_POWER = 0.1, 20, 5, 0.6
_STEPS, _RATE, _BATCH = 12, 0.3, 2048
_NEGATIVE_WORDS = 5000


def _random_vector(text: str, width: int) -> Floats:
    return unit_rows(np.random.default_rng(zlib.crc32(text.encode())).standard_normal((1, width)))[0]  # type: ignore[no-any-return]


@dataclass
class Space:
    """Word vectors come from an encoder or a file, centred and reduced. Row 0 of `table` is for padding."""

    spec: EncoderSpec
    centre: Floats
    axes: Floats
    unigrams: dict[str, int]
    randomise: Sequence[str] = ()
    rows: dict[str, int] = field(default_factory=dict)
    entities: dict[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.table = torch.zeros(1, self.axes.shape[1])

    @classmethod
    def fit(cls, spec: EncoderSpec, words: Counter[str], randomise: Sequence[str]) -> Space:
        common = dict(words.most_common(_NEGATIVE_WORDS)) or {"word": 1}
        sample = unit_rows(load_encoder(spec, core_count()).encode_texts(list(common)))
        centre = np.asarray(sample.sum(0) / (len(sample) + 1), np.float32)
        axes = principal_axes(np.vstack([sample, centre]), MOST_DIMENSIONS)
        return cls(spec, centre, axes, common, randomise)

    def add_words(self, words: Iterable[str]) -> None:
        if new := [word for word in dict.fromkeys(words) if word not in self.rows]:
            raw = unit_rows(load_encoder(self.spec, core_count()).encode_texts(new))
            known = raw.any(1)
            self.rows |= zip(new, ((len(self.table) + np.arange(len(new))) * known).tolist(), strict=True)
            self.table = torch.cat([self.table, torch.from_numpy(unit_rows((raw - self.centre) @ self.axes))])

    def rows_of(self, words: Iterable[str]) -> list[int]:
        return [row for word in words if (row := self.rows[word])]

    def context_table(self) -> torch.Tensor:
        """The table that contexts are read through. The ablation randomises it and leaves entities alone."""
        if "words" not in self.randomise:
            return self.table
        width = self.axes.shape[1]
        return torch.from_numpy(
            np.stack([np.zeros(width, np.float32), *(_random_vector(word, width) for word in self.rows)])
        )

    def add_entities(self, profiles: Iterable[Profile], words_of: Callable[[Profile], list[str]]) -> None:
        """Each vector starts from its title's words, and depends on no other entity."""
        new = list({profile.id: profile for profile in profiles if profile.id not in self.entities}.values())
        if "entities" in self.randomise:
            self.entities |= {profile.id: _random_vector(profile.id, self.axes.shape[1]) for profile in new}
            return
        words = [words_of(profile) for profile in new]
        self.add_words(
            [*self.unigrams, *(word for p, own in zip(new, words, strict=True) for word in (*p.label_words, *own))]
        )
        for start in range(0, len(new), _BATCH):
            part = slice(start, start + _BATCH)
            titles = torch.stack([self.table[self.rows_of(profile.label_words)].sum(0) for profile in new[part]])
            vectors = self._learn(titles, [self.rows_of(own) or [0] for own in words[part]])
            self.entities |= zip((profile.id for profile in new[part]), vectors, strict=True)

    def _learn(self, titles: torch.Tensor, words: list[list[int]]) -> Floats:
        rng, sizes = np.random.default_rng(0), np.array([len(own) for own in words])
        flat, starts = np.concatenate(words), np.cumsum(sizes) - sizes
        rows, odds = (
            [self.rows[word] for word in self.unigrams],
            np.array(list(self.unigrams.values())) ** UNIGRAM_POWER,
        )
        vectors, squares = torch.nn.functional.normalize(titles), torch.zeros(len(titles), 1)
        for _ in range(_STEPS):
            positives = self.table[flat[starts[:, None] + (rng.random(POSITIVES) * sizes[:, None]).astype(int)]]
            negatives = self.table[rng.choice(rows, (POSITIVES, NEGATIVES), p=odds / odds.sum())]
            with torch.enable_grad():
                (gradient,) = torch.autograd.grad(
                    embedding_loss(vectors.requires_grad_(), positives, negatives, MARGIN), vectors
                )
            squares += gradient.square().sum(1, keepdim=True)  # AdaGrad, then back to the unit sphere
            vectors = torch.nn.functional.normalize(vectors.detach() - _RATE * gradient / (squares + 1e-8).sqrt())
        return vectors.numpy()
