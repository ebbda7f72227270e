"""The choices that make a clustering."""

from typing import Literal

import msgspec
from msgspec import Struct

from kbindex.core.errors import InputError

type Anchoring = Literal["vetted", "plain", "exact"]
type Nodes = Literal["name", "mention"]
type Method = Literal["whispers", "agglomerative", "none"]
type Describing = Literal["vote", "typical", "llr", "tfidf", "kneser-ney"]
type Assignment = Literal["centroid", "member"]
type Weighting = Literal["degree", "log", "none"]
type Linkage = Literal["average", "complete", "single", "ward"]
type Distance = Literal["cosine", "euclidean"]

THESIS = {"anchors": "exact", "centre": False, "describer": "llr"}
_OF_TREES, _OF_WHISPERS = ("linkage", "distance", "threshold"), ("weighting", "rounds")
_UNUSED_BY = {
    "whispers": _OF_TREES,
    "agglomerative": _OF_WHISPERS,
    "none": (*_OF_TREES, *_OF_WHISPERS, "k", "min_similarity", "nodes", "assign"),
}


class ClusterSettings(Struct, frozen=True, forbid_unknown_fields=True):
    anchors: Anchoring = "vetted"
    nodes: Nodes = "name"
    method: Method = "whispers"
    describer: Describing = "vote"
    assign: Assignment = "centroid"
    centre: bool = True
    k: int = 3
    min_similarity: float | None = None
    weighting: Weighting = "degree"
    rounds: int = 3
    linkage: Linkage = "average"
    distance: Distance = "cosine"
    threshold: float = 0.6
    seed: int = 0
    max_mentions: int = 1_000_000
    sources: tuple[str, ...] = ()

    @classmethod
    def of(cls, thesis: bool, **given: object) -> ClusterSettings:
        chosen = {name: value for name, value in given.items() if value is not None}
        implied = {"distance": "euclidean"} if chosen.get("linkage") == "ward" else {}
        try:
            settings = msgspec.convert((THESIS if thesis else {}) | implied | chosen, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"Bad clustering setting: {error}. See `kbindex cluster --help`.") from None
        if unused := next((name for name in _UNUSED_BY[settings.method] if name in chosen), None):
            option = unused.replace("_", "-")
            raise InputError(f"--{option} has no use with --method {settings.method}. Leave it out.")
        if settings.linkage == "ward" and settings.distance != "euclidean":
            raise InputError("Ward's linkage is defined for the euclidean distance only. Leave --distance out.")
        if not 1 <= settings.k <= 100 or min(settings.rounds, settings.max_mentions) < 1 or settings.seed < 0:
            raise InputError("k is from 1 to 100, rounds and max_mentions are at least 1, and a seed is not negative.")
        return settings
