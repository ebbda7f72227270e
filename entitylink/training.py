"""Training with no labels: fit the context map to the default ranker's sure links, and keep it only if it helps.

The default ranker is right on its sure links by their very choice. So the check cuts their names down to one word, in
documents that the fit did not see, and asks which ranker then finds more of them again.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from embedstore import Document, Store
from embedstore.documents import Mention
from embedstore.pipeline import Encoded, Pipeline
from embedstore.storage.blocks import sampled_blocks
from embedstore.vectors import Floats, ridge_map, unit_rows
from entitylink.default_ranker import DefaultRanker, in_order
from entitylink.evidence.context import ContextModel, inputs_of
from entitylink.evidence.entity_vectors import EntityVectors
from entitylink.evidence.profiles import Profile
from entitylink.evidence.weighing import Weighed
from entitylink.rankers import Check
from kbindex.core.errors import InputError
from kbindex.core.progress import notice, progress

MOST_MENTIONS = 100_000
_BLOCKS_FOR_ONE = 3  # a sample takes a part of more blocks than it would fill, to be more varied
_AT_ONCE = 50  # documents
_SURE, _VERY_SURE = 0.6, 0.9
_RIDGE = 4.0
_HELD_BACK, _MOST_HELD_BACK = 5, 6000  # one document in so many, up to so many mentions
_STRENGTHS = (1.0, 2.0, 4.0)
_LEAST_SIGNIFICANCE = 2  # standard deviations of a sign test


class Link(NamedTuple):
    entity: Profile
    belief: float


Links = dict[int, Link]  # a document's sure links, by mention


def sampled_documents(store: Store, most: int, rng: np.random.Generator) -> list[Encoded]:
    share = most / max(1, store.manifest.mentions)
    if share < 1:
        notice(f"Training on a seeded sample of about {most:,} of the store's {store.manifest.mentions:,} mentions.")
    numbers, read = sampled_blocks(store.blocks.numbers(), _BLOCKS_FOR_ONE * share, rng)
    documents = (
        each for block in store.blocks.each(numbers, vectors=True, documents=True) for _, each in block.encoded()
    )
    # A copy lets go of the rest of the block.
    chosen = [
        in_order(msgspec.structs.replace(each, vectors=each.vectors.copy()))
        for each in documents
        if each.spans and rng.random() < share / read
    ]
    if not chosen:
        raise InputError(f"A sample of about {most:,} mentions took no document of {store.path}. Raise --max-mentions.")
    return [chosen[at] for at in rng.permutation(len(chosen)).tolist()]


def checked_context(
    default: DefaultRanker, documents: Sequence[Encoded], pipeline: Pipeline, vectors: EntityVectors
) -> tuple[ContextModel | None, int, Check]:
    """The map, or None if it gains nothing; how many links it learnt from; and how the check went."""
    linked: list[tuple[Encoded, Links]] = []
    with progress("Training", len(documents), " documents") as bar:
        for start in range(0, len(documents), _AT_ONCE):
            part = default.respan(documents[start : start + _AT_ONCE])
            linked += zip(part, map(_sure_links, default.rank(part)), strict=True)
            bar.update(len(part))
    if not (examples := sum(len(links) for _, links in linked)):
        raise InputError(
            "No mention in the store can be linked with confidence, so there is nothing to learn from. "
            "Embed more text, or use a KB that covers this corpus."
        )
    held = min(
        len(linked) // _HELD_BACK, int(np.cumsum([len(e.spans) for e, _ in linked]).searchsorted(_MOST_HELD_BACK))
    )
    if not (held and any(links for _, links in linked[held:])):
        return None, examples, Check(0, 0, 0, False)
    strength, check = _checked(default, _fit(linked[held:], vectors), linked[:held], pipeline, vectors)
    return replace(_fit(linked, vectors), strength=strength) if check.is_used else None, examples, check


def _sure_links(weighed: list[Weighed]) -> Links:
    best = ((at, int(own.beliefs.argmax()), own) for at, own in enumerate(weighed) if own.profiles)
    return {at: Link(own.profiles[top], float(own.beliefs[top])) for at, top, own in best if own.beliefs[top] > _SURE}


def _checked(
    default: DefaultRanker,
    model: ContextModel,
    held: list[tuple[Encoded, Links]],
    pipeline: Pipeline,
    vectors: EntityVectors,
) -> tuple[float, Check]:
    disguised = [_disguised(encoded, links) for encoded, links in held]
    documents = [each for batch in pipeline.stream(document for document, _ in disguised) for each in batch]
    ranked = default.rank(documents)
    fits = list(model.fits(documents, ranked, vectors))

    def found_again(strength: float) -> np.ndarray:
        adjusted = map(replace(model, strength=strength).applied, ranked, fits, strict=False)
        return np.array(
            [
                bool(own[at].profiles) and own[at].profiles[int(own[at].beliefs.argmax())].number == link.entity.number
                for own, (_, links) in zip(adjusted, disguised, strict=True)
                for at, link in links.items()
            ],
            bool,
        )

    before, tried = found_again(0), {strength: found_again(strength) for strength in _STRENGTHS}
    strength = max(tried, key=lambda strength: tried[strength].sum())
    after = tried[strength]
    is_used = after.sum() - before.sum() > _LEAST_SIGNIFICANCE * math.sqrt((after != before).sum())
    return strength, Check(len(before), int(before.sum()), int(after.sum()), bool(is_used))


def _disguised(encoded: Encoded, links: Links) -> tuple[Document, Links]:
    """The document with its very sure names of several words cut to one: a person's last, and anything else's first."""
    text, done, length = encoded.document.text, 0, 0
    parts, mentions, cut = list[str](), list[Mention](), Links()
    for at, (start, end) in enumerate(encoded.spans):
        if start >= done:
            name, link = text[start:end], links.get(at)
            if link and link.belief > _VERY_SURE and len(words := name.split()) > 1:
                name, cut[len(mentions)] = words[-1 if link.entity.is_person else 0], link
            length += start - done + len(name)
            mentions.append(Mention(length - len(name), length))
            parts += text[done:start], name
            done = end
    return Document("".join(parts) + text[done:], mentions=mentions), cut


def _fit(linked: Sequence[tuple[Encoded, Links]], vectors: EntityVectors) -> ContextModel:
    centre = sum(unit_rows(encoded.vectors).sum(0) for encoded, _ in linked) / sum(len(e.spans) for e, _ in linked)
    distinct = {link.entity.number: link.entity for _, links in linked for link in links.values()}
    raw, slots = vectors.of(list(distinct.values())), {number: at for at, number in enumerate(distinct)}
    entity_centre = np.asarray(raw.sum(0) / (len(raw) + 1), np.float32)
    model = ContextModel(np.asarray(centre, np.float32), np.empty(0, np.float32), entity_centre)
    entities, uses = model.centred(raw), Counter(link.entity.number for _, links in linked for link in links.values())

    def rows_of(part: Sequence[tuple[Encoded, Links]]) -> tuple[Floats, Floats, Floats]:
        links = [link for _, own in part for link in own.values()]
        inputs = np.concatenate([inputs_of(encoded.vectors, model.centre)[list(own)] for encoded, own in part])
        # An entity that is mentioned often must not drown the others.
        weights = np.array([link.belief / uses[link.entity.number] ** 0.75 for link in links], np.float32)
        return inputs, entities[[slots[link.entity.number] for link in links]], weights

    model.mapping = ridge_map((rows_of(linked[at : at + 300]) for at in range(0, len(linked), 300)), _RIDGE)
    return model
