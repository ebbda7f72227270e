"""Altering edited prose into what users bring: other case, short queries, headlines, tables, posts and scans."""

import random
import re
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from embedstore.words import FUNCTION_WORDS
from training.encoder.labels import ORGANISATION, OTHER, PERSON, PLACE, UNKNOWN, Example, Label

# A text as its runs, each a mention's text with its label, or plain text with none.
Runs = list[tuple[str, Label | None]]

_SYMBOLS = "😀😂🔥❤️🎉👍🙏✨⚽🇫🇷™®©★→•*~"
_PUNCTUATION = re.compile(r"""\s*([,;:!?()"“”]|\.(?= |\n|$)|['’]s\b)""")
_POOL = 30_000


def as_runs(example: Example) -> Runs:
    runs, done = Runs(), 0
    for label in example.labels:
        if label.start >= done:
            runs += (example.text[done : label.start], None), (example.text[label.start : label.end], label)
            done = label.end
    return [*runs, (example.text[done:], None)]


def as_example(runs: Runs) -> Example:
    example = Example("", [])
    for text, label in runs:
        if label and text.strip():
            example.labels.append(replace(label, start=len(example.text), end=len(example.text) + len(text)))
        example.text += text
    return example


class Alterer:
    def __init__(self, examples: Sequence[Example]) -> None:
        pools: list[dict[str, None]] = [{} for _ in range(OTHER + 1)]
        words: dict[str, int] = {}
        for example in examples:
            for label in example.labels:
                name = example.text[label.start : label.end]
                if label.is_name and label.type >= 0 and len(name) < 30 and name[0].isupper() and len(name) > 2:
                    pools[label.type][name] = None
            for word in re.findall(r" ([a-z]{3,10})(?= )", example.text[:300]):
                words[word] = words.get(word, 0) + 1
        self._pools = [list(pool)[:_POOL] or ["Rome"] for pool in pools]
        self._words = sorted(words, key=lambda word: -words[word])[:3000] or ["total"]
        self.rng = random.Random()

    def alter(self, example: Example) -> Example:
        chance, runs = self._chance, [self._rename(*run) for run in as_runs(example)]
        if chance(0.12):
            runs = self._post(self._excerpt(runs, 200))
        elif chance(0.12):
            runs = [*self._headline(self._excerpt(runs, 70)), *self._dateline(), *runs]
        elif chance(0.08):
            runs = [*self._excerpt(runs, 350), ("\n", None), *self._table()]
        elif chance(0.05):
            runs = self._wrapped(runs)
        return self._restyled(runs, lower=0.16)

    def query(self, example: Example) -> Example:
        """A few words around a name, or one sentence."""
        runs = as_runs(example)
        return self._restyled(self._excerpt(runs, self.rng.choice([0, 15, 30, 60, 120])), lower=0.35)

    def table(self) -> Example:
        return self._restyled(self._table() + self._table(), lower=0.12)

    def _restyled(self, runs: Runs, lower: float) -> Example:
        if self._chance(0.3):
            runs = _in_plain(runs, lambda text: text.replace("\n", " "))
        if self._chance(0.18):  # as a tokeniser leaves it
            runs = _in_plain(runs, lambda text: re.sub(r'([("“])(?! )', r"\1 ", _PUNCTUATION.sub(r" \1", text)))
        if self._chance(lower):
            runs = [(text.lower(), label) for text, label in runs]
        elif self._chance(0.03):
            runs = [(text.upper(), label) for text, label in runs]
        return as_example(runs)

    def _chance(self, share: float) -> bool:
        return self.rng.random() < share

    def _name(self, kind: int) -> tuple[str, Label]:
        return self.rng.choice(self._pools[kind]), Label(0, 0, kind)

    def _rename(self, text: str, label: Label | None) -> tuple[str, Label | None]:
        if not (label and label.is_name):
            return text, label
        *given, last = text.split() or [text]
        if label.type == PERSON and given and last.istitle() and len(last) > 3:
            if self._chance(0.15):
                return last, label
            if self._chance(0.05):
                return self.rng.choice(["", " "]).join(f"{word[0]}." for word in given) + f" {last}", label
        if label.type in (PERSON, PLACE, ORGANISATION) and label.entity == UNKNOWN and self._chance(0.1):
            return self._name(label.type)
        return (text.upper() if self._chance(0.01) else text), label

    def _excerpt(self, runs: Runs, chars: int) -> Runs:
        """About so many characters around a mention, from the start of its sentence if that is near."""
        names = [at for at, (_, label) in enumerate(runs) if label]
        if not names:
            return [(runs[0][0][: chars + 20].rpartition(" ")[0] or runs[0][0], None)]
        first = last = self.rng.choice(names)
        size = len(runs[first][0])
        while last + 2 < len(runs) and size + len(runs[last + 1][0]) + len(runs[last + 2][0]) < chars:
            last, size = last + 2, size + len(runs[last + 1][0]) + len(runs[last + 2][0])
        before = re.split(r"[.!?] |\n", runs[first - 1][0])[-1]
        after = re.split(r"(?<=[.!?]) |\n", runs[last + 1][0])[0]
        room = max(0, chars - size) // 2 + 8 * bool(chars)
        before = before if len(before) <= room else before[len(before) - room :].partition(" ")[2]
        after = after if len(after) <= room else after[:room].rpartition(" ")[0]
        return [(before.lstrip(" ,"), None), *runs[first : last + 1], (after, None)]

    def _headline(self, runs: Runs) -> Runs:
        runs = _in_plain(runs, lambda text: re.sub(r"\b(the|an?|has|have|was|is) |\n", "", text))
        if self._chance(0.65):
            topic = [(f"{self.rng.choice(self._words).upper()}{self.rng.choice([' - ', ': ', '-'])}", None)]
            runs = [*topic[: self._chance(0.3)], *((text.upper(), label) for text, label in runs)]
        else:
            runs = [(text if label and label.is_name else _title_case(text), label) for text, label in runs]
        return [*runs, (self.rng.choice(["\n", "\n\n", " .\n", ".\n"]), None)]

    def _dateline(self) -> Runs:
        if self._chance(0.4):
            return []
        rng, (place, label) = self.rng, self._name(PLACE)
        date = rng.choice(
            [f"{rng.randrange(1980, 2030)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}", "-", "—"]
        )
        byline: Runs = [self._name(PERSON), ("\n", None)] if self._chance(0.2) else []
        region: Runs = [(", ", None), self._name(PLACE)] if self._chance(0.25) else []
        return [*byline, (place.upper(), label), *region, (f" {date}" + rng.choice(" \n"), None)]

    def _number(self) -> str:
        rng = self.rng
        return rng.choice(
            [
                str(rng.randrange(10)),
                str(rng.randrange(100)),
                f"{rng.randrange(8)}-{rng.randrange(8)}",
                f"{rng.uniform(0, 100):.2f}",
                f"{rng.randrange(60)}:{rng.randrange(60):02}.{rng.randrange(100):02}",
            ]
        )

    def _table(self) -> Runs:
        """Rows of one pattern under a heading. Capitals stand for names, w for a word, n a number, r a rank."""
        rng = self.rng
        pattern = rng.choice(
            [
                *("r. P (L) n", "r. P (L) n n", "P (L) w P (L) n n", "P n n n", "P w P n", "P, O", "r P L n", "P (n)"),
                *("T n T n", "T n n n n n", "T n T n (n)", "T w T", "T - T n", "- T", "T: n", "r. T n", "T;", "P,"),
            ]
        )
        team, separator = rng.choice([PLACE, ORGANISATION]), rng.choice("\n\n  ")
        in_capitals, surnames = self._chance(0.15), self._chance(0.2)
        heading = " ".join(rng.choices(self._words, k=rng.randrange(1, 5)))
        runs: Runs = [(rng.choice([str.capitalize, str.upper, str.title])(heading) + rng.choice([":", " :", ""]), None)]
        word = rng.choice([*rng.choices(self._words, k=3), "v", "at", "and"])
        for rank in range(1, rng.randrange(3, 8)):
            runs.append((separator, None))
            for mark in pattern:
                if mark in "PLOT":
                    name, label = self._name({"P": PERSON, "L": PLACE, "O": ORGANISATION, "T": team}[mark])
                    name = name.split()[-1] if surnames and mark == "P" else name
                    runs += (name.upper() if in_capitals and self._chance(0.6) else name, label), ("", None)
                else:
                    runs.append(({"r": str(rank), "n": self._number(), "w": word}.get(mark, mark), None))
        return [*runs, ("\n", None)]

    def _post(self, runs: Runs) -> Runs:
        rng, post = self.rng, Runs()
        if self._chance(0.3):
            post += (
                (rng.choice(["RT @", "@"]), None),
                self._handle(*self._name(PERSON)),
                (rng.choice([": ", " "]), None),
            )
        for text, label in runs:
            if label and label.is_name and self._chance(0.25):
                post += (rng.choice("#@"), None), self._handle(text, label)
            elif label and self._chance(0.25):
                post += [(rng.choice(_SYMBOLS), None), (text, label)][:: rng.choice([1, -1])]
            else:
                post.append((text.lower() if self._chance(0.15) else text, label))
        if self._chance(0.3):
            post.append((f" #{''.join(rng.choices(self._words, k=rng.randrange(1, 3)))}", None))
        if self._chance(0.4):
            path = rng.choice([rng.randbytes(4).hex(), self._name(rng.randrange(OTHER))[0].replace(" ", "_")])
            scheme, word = rng.choice(["http://", "https://www."]), rng.choice(self._words)
            post.append((f" {scheme}{word}.{rng.choice(['co', 'com', 'org'])}/{path}", None))
        return [*post, (rng.choice(["", "", "!!", " ...", " " + rng.choice(_SYMBOLS)]), None)]

    def _handle(self, name: str, label: Label) -> tuple[str, Label]:
        joined = self.rng.choice(["", "", "_"]).join(re.findall(r"\w+", name)) or name
        return joined.lower() if self._chance(0.3) else joined, label

    def _wrapped(self, runs: Runs) -> Runs:
        """Lines of a fixed width, which break names and words too."""
        width, column, wrapped = self.rng.randrange(30, 80), 0, Runs()
        for text, label in runs:
            parts = re.split("( )", text)
            for at, part in enumerate(parts):
                column += len(part)
                if column > width and part == " ":
                    parts[at], column = "\n", 0
                elif column > width and len(part) > 5 and part.isalpha() and self._chance(0.5):
                    cut = self.rng.randrange(2, len(part) - 2)
                    parts[at], column = f"{part[:cut]}-\n{part[cut:]}", len(part) - cut
            wrapped.append(("".join(parts), label))
        return wrapped


def _in_plain(runs: Runs, change: Callable[[str], str]) -> Runs:
    return [(text if label else change(text), label) for text, label in runs]


def _title_case(text: str) -> str:
    return re.sub(
        r"(?<![\w'’])[a-z]+", lambda w: w[0] if len(w[0]) < 4 and w[0] in FUNCTION_WORDS else w[0].title(), text
    )
