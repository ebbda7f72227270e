"""Fit the weights of the evidence for linking with the built-in model, and write them into the package.

First all but those of context, with no store, held near the weights for other encoders. Then, with the same texts
embedded and trained on without their labels, those of context. Each set counts by the square root of its size.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import torch

from cluster.evaluation import gold_labels
from embedstore.models.encoders import EncoderSpec
from embedstore.pipeline import Encoded, Pipeline
from embedstore.vectors import Floats, Ints
from entitylink.evidence.features import BUILTIN_WEIGHTS, COLUMN, WEIGHTS, Weights
from entitylink.rankers import LabelFreeRanker
from kbindex import Corpus, KnowledgeBase, Linker, Store
from kbindex.core.commandline import PATH

_ROUNDS = 2  # coherence depends on the beliefs, and so on the weights
# For rank and presence. Sets differ widely in how much their KBs lack, so presence is held closer.
_PULL_ON_KNOWN, _PULL_ON_NEW = torch.tensor([1e-3, 5e-3]), 5e-5


class Labelled(NamedTuple):
    """`ids` has the KB's id for each gold label that is in it."""

    kb: KnowledgeBase
    documents: list[Encoded]
    ids: dict[str, str]
    is_by_title: bool


class Cases(NamedTuple):
    """A row for each candidate. A mention's gold entity may be none of them."""

    features: Floats
    mentions: Ints
    is_gold: Floats
    is_by_title: bool


def cases_of(linker: Linker, labelled: Labelled, weights: Weights) -> Cases:
    assert isinstance(linker.ranker, LabelFreeRanker) and linker.ranker.weigher
    linker.ranker.weigher.weights = weights
    features, is_gold = [], []
    for encoded, weighed in zip(labelled.documents, linker.ranker.rank(labelled.documents), strict=True):
        for mention, own in zip(encoded.document.mentions or [], weighed, strict=True):
            if own.profiles and own.features is not None and isinstance(mention.entity, str | None):
                features.append(own.features)
                is_gold += [profile.id == labelled.ids.get(mention.entity or "") for profile in own.profiles]
    mentions = np.repeat(np.arange(len(features)), list(map(len, features)))
    return Cases(np.concatenate(features), mentions, np.array(is_gold, np.float32), labelled.is_by_title)


def loss_of(cases: Cases, weights: torch.Tensor) -> torch.Tensor:
    features, mentions, is_gold = map(torch.from_numpy, cases[:3])

    def summed(values: torch.Tensor) -> torch.Tensor:
        return values.new_zeros(int(mentions[-1]) + 1).index_add(0, mentions, values)

    rank, presence = (features @ weights).double().T
    shares = rank.exp() / summed(rank.exp())[mentions]
    is_present, chance = summed(is_gold), summed(shares * presence).sigmoid()
    if cases.is_by_title:  # an entity may be in the KB without its title, so these say nothing of presence
        chance = is_present
    return -(chance * summed(shares * is_gold) + (1 - chance) * (1 - is_present) + 1e-3).log().mean()


def fitted(sets: Sequence[Cases], start: Weights, kinds: Sequence[str]) -> Weights:
    origin = torch.from_numpy(np.stack(start, 1))
    is_free = torch.tensor([[kind in kinds] for kind, own in WEIGHTS.items() for _ in own])
    pull, change = (
        torch.where(origin.any(1, keepdim=True), _PULL_ON_KNOWN, _PULL_ON_NEW),
        torch.zeros_like(origin, requires_grad=True),
    )
    shares = np.sqrt([cases.mentions[-1] + 1 for cases in sets])

    def closure() -> float:
        change.grad = None
        losses = [
            float(share) * loss_of(cases, origin + change * is_free) for share, cases in zip(shares, sets, strict=True)
        ]
        total = torch.stack(losses).sum() / shares.sum() + (pull * change.square()).sum()
        torch.autograd.backward(total)
        return float(total.item())

    torch.optim.LBFGS([change], max_iter=80, line_search_fn="strong_wolfe").step(closure)
    return Weights(*(origin + change).detach().numpy().T.copy())


def fit_and_write(linkers: Sequence[Linker], sets: Sequence[Labelled], start: Weights, kinds: Sequence[str]) -> Weights:
    weights = start
    for _ in range(_ROUNDS):
        weights = fitted(
            [cases_of(linker, own, weights) for linker, own in zip(linkers, sets, strict=True)], start, kinds
        )
    pairs = np.stack(weights, 1).astype(float).round(1) + 0.0
    rows = (f" {json.dumps(name)}: {pairs[at].tolist()}" for name, at in COLUMN.items())
    BUILTIN_WEIGHTS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    return weights


def read_set(kb: Path, path: Path, labelled_by: Path | None = None) -> Labelled:
    opened, documents = KnowledgeBase.open(kb), list(Corpus(path, labels=True))
    names = {label: label for label in gold_labels(documents)}
    if labelled_by:
        other = KnowledgeBase.open(labelled_by)
        names = {label: found.label for label in names if (found := other.by_id(label))}
    resolved = opened.snapshot.resolve(list(names.values()))
    ids = {label: resolved[name] for label, name in names.items() if name in resolved}
    return Labelled(opened, Pipeline(EncoderSpec.resolve(None)).encode(documents), ids, labelled_by is not None)


@click.command(help=__doc__)
@click.option("--set", "direct", type=(PATH, PATH), multiple=True, help="A KB, and a file labelled with its ids.")
@click.option(
    "--by-title",
    type=(PATH, PATH, PATH),
    multiple=True,
    help="A KB, a file, and the KB of Wikipedia titles whose ids that has.",
)
def main(direct: Sequence[tuple[Path, Path]], by_title: Sequence[tuple[Path, Path, Path]]) -> None:
    sets = [read_set(*paths) for paths in direct] + [read_set(*paths) for paths in by_title]
    if not sets:
        raise click.UsageError("Give at least one --set.")
    kinds = [kind for kind in WEIGHTS if kind != "context"]
    weights = fit_and_write([Linker.open(own.kb) for own in sets], sets, Weights.default(without=["context"]), kinds)
    with tempfile.TemporaryDirectory() as scratch:
        stores = [Path(scratch, str(number)) for number in range(len(sets))]
        for own, store in zip(sets, stores, strict=True):
            Store.embed([encoded.document for encoded in own.documents], store)
            Linker.train(own.kb, store)
        fit_and_write(
            [Linker.open(own.kb, store) for own, store in zip(sets, stores, strict=True)], sets, weights, ["context"]
        )


if __name__ == "__main__":
    main()
