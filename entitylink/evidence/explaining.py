"""Why a candidate has its confidence: what each kind of evidence adds to its log-odds against "none of these"."""

import numpy as np

from entitylink.evidence.features import KIND_OF_COLUMN
from entitylink.evidence.networks import Network
from entitylink.evidence.weighing import Weighed

_KINDS = list(dict.fromkeys(KIND_OF_COLUMN.tolist()))
_STEPS = 6
_WORTH_SAYING = 0.5
# For and against.
_REASONS = {
    "popularity": ("It is well known.", "It is little known, or a better-known entity fits the name."),
    "type": ("It is the kind of thing that the text speaks of.", "The text seems to speak of another kind of thing."),
    "meaning": ("What the KB says of it fits the passage.", "What the KB says of it does not fit the passage."),
    "words": ("The text has words of its label or description.", "The text's words point away from it."),
    "coreference": ("Another mention in the text means it.", "Other mentions of this name mean something else."),
    "coherence": ("It is related to the text's other entities.", "It has little to do with the text's other entities."),
    "likeness": ("One of its names is much like this.", "None of its names is much like this."),
    "context": ("Your corpus speaks of it in passages like this.", "Your corpus speaks of it in other passages."),
    "labels": ("Your labels favour it.", "Your labels favour another answer."),
}
_HOW_MATCHED = {
    "label": "This is its name",
    "alias": "This is one of its other names",
    "adjective": "The word is its adjective",
    "derived": "The word looks like its adjective",
    "surname": "This is the person's surname",
    "acronym": "These are its initials",
    "short_form": "This shortens a name that the text gives it",
    "labels": "Your labels give it this name",
    "prior": "Links with this text lead to it",
    **dict.fromkeys(("last_words", "first_words", "inner_words"), "This is only a part of its name"),
}


def _path() -> np.ndarray:
    """From none's row to a candidate's, one kind at a time in small steps, forwards and backwards by turns."""
    turns = [kind for step in range(_STEPS) for kind in range(len(_KINDS))[:: -1 if step % 2 else 1]]
    return np.eye(len(_KINDS), dtype=np.float32)[turns]


def evidence_of(weighed: Weighed, at: int, network: Network) -> dict[str, float]:
    """The steps' gains add up to the difference between the two scores. `base` is what any candidate starts at."""
    assert weighed.features is not None
    moves, none, own = _path(), weighed.features[-1], weighed.features[at]
    shares = np.cumsum(moves, 0) / _STEPS @ (np.array(_KINDS)[:, None] == KIND_OF_COLUMN)
    gains = np.diff(network(np.vstack([none, none + shares * (own - none)]).astype(np.float32))) @ moves
    added = {kind: float(scores[at] - scores[-1]) for kind, scores in weighed.added.items()}
    return {
        kind: round(gain, 2) + 0.0 for kind, gain in (dict(zip(_KINDS, gains.tolist(), strict=True)) | added).items()
    }


def reasons_of(evidence: dict[str, float], matched_by: str) -> list[str]:
    """How the name matched, and then the other evidence that counted, the weightiest first."""
    counted = sorted(
        (kind for kind in _REASONS if abs(evidence.get(kind, 0)) >= _WORTH_SAYING),
        key=lambda kind: -abs(evidence[kind]),
    )
    name = _HOW_MATCHED.get(matched_by, "This is close to one of its names")
    return [f"{name}.", *(_REASONS[kind][evidence[kind] < 0] for kind in counted)]
