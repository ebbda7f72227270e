"""What the labels say outright, whatever a network makes of them."""

from dataclasses import replace

import numpy as np

from entitylink.evidence.profiles import Profile, Profiles
from entitylink.evidence.weighing import Weighed
from entitylink.supervised.cases import NULL, Case, LinkCounts

_CERTAIN = 20  # log-odds
_UNSEEN = 0.5  # in documents: the weight of what the labels have not said of a name


def as_labelled(
    case: Case, weighed: Weighed, labels: dict[int, str], counts: LinkCounts, profiles: Profiles | None
) -> Weighed:
    """A name also gets the entities that only the labels give it, and a labelled mention keeps its label."""
    label = labels.get(case.key)
    if weighed.scores is None or profiles is None:
        return replace(weighed, beliefs=np.equal(case.ids, label).astype(np.float32)) if label in case.ids else weighed
    for entity in sorted(counts.answers.get(case.name, set()).difference(case.ids, [NULL])):
        if (number := profiles.kb.number_of(entity)) is not None and all(p.number != number for p in weighed.profiles):
            seen = counts.pairs[case.name, entity]
            weighed = _with_candidate(weighed, profiles.get(number), seen / (counts.names[case.name] - seen + _UNSEEN))
    if label is None:
        return weighed
    numbers = [profile.number for profile in weighed.profiles]
    number = profiles.kb.number_of(label)  # through merges; a deleted entity is null
    assert weighed.scores is not None
    added = np.zeros_like(weighed.scores)
    at = numbers.index(number) if number in numbers else -1
    added[at] = weighed.scores.max() - weighed.scores[at] + _CERTAIN
    return weighed.adjusted("labels", added)


def _with_candidate(weighed: Weighed, profile: Profile, odds: float) -> Weighed:
    """Its row of evidence is none's, so that the labels explain all of its score."""
    assert weighed.scores is not None and weighed.features is not None
    order, at = [*range(len(weighed.scores)), -1], len(weighed.profiles)
    features, added = weighed.features[order], np.zeros(len(order), np.float32)
    added[at] = np.log(odds) + np.logaddexp.reduce(weighed.scores) - weighed.scores[-1]
    earlier = {kind: scores[order] for kind, scores in weighed.added.items()}
    longer = Weighed(
        [*weighed.profiles, profile],
        [*weighed.matches, "labels"],
        weighed.beliefs,
        weighed.scores[order],
        features,
        earlier,
    )
    return longer.adjusted("labels", added)
