"""The slides' formulas, on tensors of mentions by candidates. Masks are True where a slot is in use."""

import math
from typing import Literal

import torch
from torch import Tensor

NEVER = -1e9


def local_scores(
    entities: Tensor, in_use: Tensor, words: Tensor, is_word: Tensor, a: Tensor, b: Tensor, keep: int
) -> Tensor:
    """Ψ: attention over the `keep` context words that best support any candidate."""
    support = ((entities * a) @ words.transpose(1, 2)).masked_fill(~in_use[:, :, None], NEVER).amax(1)
    best, places = support.masked_fill(~is_word, NEVER).topk(min(keep, words.shape[1]), dim=1)
    attention = torch.zeros_like(support).scatter(1, places, best.softmax(1)) * is_word
    return ((entities * b) @ (attention[:, None] @ words).transpose(1, 2))[:, :, 0]


def relation_weights(mentions: Tensor, d: Tensor, paired: Tensor, over: Literal["mentions", "nothing"]) -> Tensor:
    """α, by relation, mention and other mention. Without normalising, every pair has the weight 1."""
    if over == "nothing":
        return paired.float().expand(len(d), -1, -1)
    scores = (mentions * d[:, None]) @ mentions.T / math.sqrt(mentions.shape[1])
    return scores.masked_fill(~paired, NEVER).softmax(2) * paired


def pairwise_scores(entities: Tensor, r: Tensor, alpha: Tensor) -> Tensor:
    """Φ, by mention, its candidate, other mention and that one's candidate."""
    mentions, candidates, _ = entities.shape
    flat = entities.flatten(0, 1)
    by_relation = ((flat * r[:, None]) @ flat.T).view(len(r), mentions, candidates, mentions, candidates)
    return (by_relation * alpha[:, :, None, :, None]).sum(0)


def max_marginals(
    unary: Tensor, pairwise: Tensor, in_use: Tensor, paired: Tensor, rounds: int, damping: float
) -> Tensor:
    """Damped max-product belief propagation. Returns each mention's normalised max-marginals."""
    unary = unary.masked_fill(~in_use, NEVER)
    messages = unary.new_zeros(pairwise.shape[:3])  # to a mention's candidate, from another mention
    for _ in range(rounds):
        # What each sender believes, less what the receiver told it.
        believed = (unary + messages.sum(2))[None] - messages.permute(2, 0, 1)
        fresh = (pairwise + believed[:, None]).max(3).values.masked_fill(~in_use[:, :, None], NEVER).softmax(1)
        messages = (damping * fresh + (1 - damping) * messages.exp() + 1e-20).log() * paired[:, None]
    return (unary + messages.sum(2)).softmax(1)


def margin_loss(scores: Tensor, in_use: Tensor, gold: Tensor, margin: float) -> Tensor:
    """The hinge, summed over the rivals of each mention that has a gold candidate."""
    labelled = gold >= 0
    scores, places = scores[labelled], gold[labelled, None]
    return ((margin - scores.gather(1, places) + scores).relu() * in_use[labelled]).scatter(1, places, 0).sum()


def embedding_loss(entities: Tensor, positives: Tensor, negatives: Tensor, margin: float) -> Tensor:
    """J: each of an entity's words should be nearer to it than each of its random words, by the margin."""
    own, others = (positives @ entities[:, :, None]), torch.einsum("ed,pnd->epn", entities, negatives)
    return (margin - own + others).relu().sum()
