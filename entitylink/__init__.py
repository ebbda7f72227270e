"""Describing and linking mentions in new text."""

from typing import TYPE_CHECKING

from kbindex.core.exports import lazy_exports

if TYPE_CHECKING:
    from cluster.clustering import Clustering
    from cluster.describing import Describer
    from entitylink.evaluation import evaluate_links
    from entitylink.frames import to_frame
    from entitylink.linker import Linker

__all__ = ["Clustering", "Describer", "Linker", "evaluate_links", "to_frame"]
__getattr__ = lazy_exports(
    __name__,
    {
        "Clustering": "cluster.clustering",
        "Describer": "cluster.describing",
        "Linker": "entitylink.linker",
        "evaluate_links": "entitylink.evaluation",
        "to_frame": "entitylink.frames",
    },
)
