"""A sheet of the doubtful links, for the user to settle."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from embedstore.sentences import sentence_around, surface_form
from entitylink.results import Linked, LinkedMention
from kbindex.names import name_key

DOUBTFUL_BELOW = 0.7


@dataclass
class _Doubt:
    mention: LinkedMention
    sentence: str
    count: int = 0
    confidence: float = 0


class Review:
    """Doubtful links grouped by name. Once its `rule` column is filled in, the sheet is a file of overrides."""

    def __init__(self) -> None:
        self._doubts: dict[tuple[str, str], _Doubt] = {}

    def watch(self, documents: Iterable[Linked]) -> Iterator[Linked]:
        for document in documents:
            for mention in document.mentions:
                if mention.candidates and mention.confidence < DOUBTFUL_BELOW:
                    key = name_key(surface_form(mention.text)), mention.candidates[0].id
                    if key not in self._doubts:
                        self._doubts[key] = _Doubt(
                            mention, sentence_around(document.text, (mention.start, mention.end))
                        )
                    self._doubts[key].count += 1
                    self._doubts[key].confidence += mention.candidates[0].confidence
            yield document

    def rows(self) -> Iterator[tuple[object, ...]]:
        totals: dict[str, int] = {}
        for (name, _), doubt in self._doubts.items():
            totals[name] = totals.get(name, 0) + doubt.count
        yield "name", "entity", "rule", "label", "description", "mentions", "confidence", "rivals", "example"
        for _, doubt in sorted(
            self._doubts.items(), key=lambda item: (-totals[item[0][0]], item[0][0], -item[1].count)
        ):
            best, *rivals = doubt.mention.candidates
            others, mean = (
                " | ".join(f"{rival.id} {rival.label}" for rival in rivals),
                round(doubt.confidence / doubt.count, 2),
            )
            yield (
                surface_form(doubt.mention.text),
                best.id,
                "",
                best.label,
                best.description,
                doubt.count,
                mean,
                others,
                doubt.sentence,
            )
