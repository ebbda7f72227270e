"""Describing and linking mentions in new text."""

from typing import TYPE_CHECKING

from kbindex.core.exports import lazy_exports

if TYPE_CHECKING:
    from cluster.clustering import Clustering
    from cluster.describer import Describer
    from entitylink.evaluation import evaluate_links
    from entitylink.linker import Linker
    from entitylink.matching.name_matcher import Matcher
    from entitylink.outputs.frames import to_frame

__all__ = ["Clustering", "Describer", "Linker", "Matcher", "evaluate_links", "to_frame"]
__getattr__ = lazy_exports(
    __name__,
    {
        "Clustering": "cluster.clustering",
        "Describer": "cluster.describer",
        "Linker": "entitylink.linker",
        "Matcher": "entitylink.matching.name_matcher",
        "evaluate_links": "entitylink.evaluation",
        "to_frame": "entitylink.outputs.frames",
    },
)
