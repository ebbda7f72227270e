"""Training with no labels: fit the context map to anchors, then to the links that it becomes sure of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from embedstore import Store
from embedstore.vectors import Floats, ridge_map, unit_rows
from entitylink.evidence.context import ContextModel, inputs_of
from entitylink.evidence.entity_vectors import EntityVectors
from entitylink.evidence.profiles import Profile
from entitylink.evidence.weighing import Passage, Weigher, as_passage
from kbindex.core.errors import InputError
from kbindex.core.progress import notice, progress

MOST_MENTIONS = 100_000
ROUNDS = 2
_SURE = 0.5
_RIDGE = 4.0


@dataclass
class Example:
    passage: int
    mention: int
    entity: Profile
    weight: float


def sampled_passages(store: Store, most: int, seed: int) -> list[Passage]:
    share, rng = most / max(1, store.manifest.mentions), np.random.default_rng(seed)
    if share < 1:
        notice(f"Training on a seeded sample of about {most:,} of the store's {store.manifest.mentions:,} mentions.")
    chosen = [as_passage(encoded)[0] for encoded in store.documents() if encoded.spans and rng.random() < share]
    if not chosen:
        raise InputError(f"A sample of about {most:,} mentions took no document of {store.path}. Raise --max-mentions.")
    return chosen


def sure_links(weigher: Weigher, passages: Sequence[Passage]) -> Iterator[Example]:
    for number, weighed in enumerate(weigher.weigh(passages)):
        for at, mention in enumerate(weighed):
            if len(mention.beliefs) and (belief := float(mention.beliefs.max())) > _SURE:
                yield Example(number, at, mention.profiles[int(mention.beliefs.argmax())], belief)


def fit_context(
    weigher: Weigher,
    passages: Sequence[Passage],
    vectors: EntityVectors,
) -> tuple[ContextModel, int]:
    """The first round has no context, so its sure links are the unambiguous mentions and those that links settle."""
    model, examples = None, list[Example]()
    centre = sum(unit_rows(p.vectors).sum(0) for p in passages if p.vectors is not None) / sum(
        len(p.names) for p in passages
    )
    with progress("Training", ROUNDS * len(passages), " documents") as bar:
        for _ in range(ROUNDS):
            examples, done = [], bar.n
            for example in sure_links(replace(weigher, context=model, entity_vectors=vectors), passages):
                examples.append(example)
                bar.update(done + example.passage - bar.n)
            if not examples:
                raise InputError(
                    "No mention in the store can be linked with confidence, so there is nothing to learn from. "
                    "Embed more text, or use a KB that covers this corpus."
                )
            model = _fit(passages, examples, np.asarray(centre, np.float32), vectors)
    assert model
    return model, len(examples)


def _fit(passages: Sequence[Passage], examples: list[Example], centre: Floats, vectors: EntityVectors) -> ContextModel:
    distinct = {example.entity.number: example.entity for example in examples}
    slots = {number: at for at, number in enumerate(distinct)}
    raw = vectors.of(list(distinct.values()))
    model = ContextModel(centre, np.empty(0, np.float32), raw.sum(0) / (len(raw) + 1))
    entities = model.centred(raw)
    topics = np.zeros((len(passages), raw.shape[1]), np.float32)  # each document's entities, the surest foremost
    for example in examples:
        topics[example.passage] += example.weight**4 * entities[slots[example.entity.number]]
    topics = unit_rows(topics)
    uses = Counter(example.entity.number for example in examples)

    def rows_of(part: list[Example]) -> tuple[Floats, Floats, Floats]:
        inputs = {number: inputs_of(passages[number].vectors, centre) for number in {e.passage for e in part}}  # type: ignore[arg-type]
        targets = np.hstack([entities[[slots[e.entity.number] for e in part]], topics[[e.passage for e in part]]])
        # An entity that is mentioned often must not drown the others.
        weights = np.array([e.weight / uses[e.entity.number] ** 0.75 for e in part], np.float32)
        return np.stack([inputs[e.passage][e.mention] for e in part]), targets, weights

    model.mapping = ridge_map((rows_of(examples[at : at + 8192]) for at in range(0, len(examples), 8192)), _RIDGE)
    return model
