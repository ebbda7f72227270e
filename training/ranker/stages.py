"""The order of fitting. Each part learns from what the parts before it produce."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.linalg import block_diag

from embedstore.models.builtin.tokens import DIMENSIONS, TYPES
from entitylink.evidence.features import AXES, COLUMN, LOCAL_WIDTH
from entitylink.evidence.networks import Network, Weights
from entitylink.evidence.priors import Priors
from entitylink.evidence.profiles import Profiles
from entitylink.evidence.weighing import Weigher
from kbindex.core.artefacts import Arrays
from kbindex.core.progress import notice
from training.ranker.cases import Choices, Read, joined, shortlist_cases, span_cases, type_cases
from training.ranker.fitting import MEMBERS, Axes, Scorer, fit, fit_types
from training.ranker.sets import Set

_HIDDEN = (64, 32)
_TEMPERATURE = 1.25  # on text of another kind than its own, the ranker is that much too sure
_LISTED = 1.5  # log-odds. Users list the things that their texts are about, and our small KBs hold far more decoys


def fit_all(sets: Sequence[Set], priors: Arrays, seed: int) -> Weights:
    torch.manual_seed(seed)
    sets = [own for own in sets if own.has_labels()]
    weights = untrained(priors)
    weights.shortlist = fitted(joined([shortlist_cases(*pair) for pair in beside_weighers(sets, weights)]), (24,), 3)
    pairs = beside_weighers(sets, weights)
    weights.entity_types = fit_types(*map(np.concatenate, zip(*(type_cases(*pair) for pair in pairs), strict=True)))
    notice("Fitting the choice of spans.")
    proposals = joined([span_cases(*pair) for pair in pairs if pair[0].spans != "given"])
    weights.spans = averaged([fitted(proposals, (48, 16), 10) for _ in range(MEMBERS)])
    notice("Fitting the ranker.")
    fit_ranker([Read(*pair) for pair in pairs], weights)
    return weights


def untrained(priors: Arrays) -> Weights:
    shapes = (3 * DIMENSIONS, AXES), (DIMENSIONS, AXES), (2 * DIMENSIONS, len(TYPES))
    mention_axes, entity_axes, entity_types = (np.zeros(shape, np.float32) for shape in shapes)
    return Weights(Network([]), Network([]), Network([]), Network([]), mention_axes, entity_axes, entity_types, priors)


def beside_weighers(sets: Sequence[Set], weights: Weights) -> list[tuple[Set, Weigher]]:
    """The sets of one KB share its weigher, which remembers their candidates."""
    kbs = {own.kb.path: own.kb.snapshot for own in sets}
    weighers = {path: Weigher(Profiles(kb), weights, Priors(kb, weights.priors)) for path, kb in kbs.items()}
    return [(own, weighers[own.kb.path]) for own in sets]


def fitted(choices: Choices, hidden: Sequence[int], epochs: int, member: int | None = None) -> Network:
    fit(scorer := Scorer(choices.features, hidden, member), choices, epochs)
    return scorer.network()


def fit_ranker(read: Sequence[Read], weights: Weights) -> None:
    choices = joined([own.choices() for own in read])
    choices = choices._replace(features=choices.features[:, :LOCAL_WIDTH])
    inputs = list(map(np.concatenate, zip(*(own.axis_inputs() for own in read), strict=True)))
    members = [(Scorer(choices.features, _HIDDEN, at), Axes(inputs[0], inputs[1], at)) for at in range(MEMBERS)]
    for scorer, axes in members:
        fit(scorer, choices, 3, axes)
    weights.alone = averaged([scorer.network() for scorer, _ in members])
    matrices = zip(*(axes.matrices() for _, axes in members), strict=True)
    weights.mention_axes, weights.entity_axes = (torch.hstack(own).detach().numpy() for own in matrices)
    for own in read:
        own.confer()
    choices = joined([own.choices() for own in read])
    weights.together = averaged([fitted(choices, _HIDDEN, 4, at) for at in range(MEMBERS)])
    weights.together.layers[-1] /= _TEMPERATURE
    weights.together = favouring_listed_names(weights.together)


def favouring_listed_names(network: Network) -> Network:
    """The network with a path of its own that adds to an exact name's score, the more the smaller the KB is."""
    first, middle, last = network.layers
    units = np.zeros((len(first), 2), np.float32)  # their difference is `small_kb` for an exact name, and otherwise 0
    units[[COLUMN["label"], COLUMN["alias"]]], units[COLUMN["small_kb"], 0], units[-1] = 1, 1, -1
    joined_middle = np.vstack([block_diag(middle[:-1], [[1], [-1]]), np.append(middle[-1], 0)]).astype(np.float32)
    return Network([np.hstack([first, units]), joined_middle, np.insert(last, -1, _LISTED, 0)])


def averaged(networks: Sequence[Network]) -> Network:
    """One wider network whose score is the mean of theirs."""
    first, *middle, last = zip(*(network.layers for network in networks), strict=True)
    layers = [np.hstack(first)]
    for own in middle:
        layers.append(np.vstack([block_diag(*(layer[:-1] for layer in own)), np.hstack([layer[-1] for layer in own])]))
    layers.append(
        np.vstack([*(layer[:-1] for layer in last), sum(layer[-1] for layer in last)]) / np.float32(len(last))
    )
    return Network(layers)
