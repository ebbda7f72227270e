"""The default linker on DATA's vocabularies and languages, and on SUPPLIERS' tickets. KBs are kept in WORK."""

from pathlib import Path

import click

from kbindex import Corpus, Document, KnowledgeBase, Linker
from kbindex.core.output import print_table

PATH = click.Path(exists=True, path_type=Path)


def links(documents, kb=None):
    """With a KB, only those to its entities."""
    found = {
        (at, m.start, m.end, m.entity) for at, each in enumerate(documents) for m in each.mentions or [] if m.entity
    }
    return {link for link in found if kb is None or kb.by_id(link[-1])}


def f1(found, gold):
    return 200 * len(found & gold) / (len(found) + len(gold))


def scores(kb, path):
    linker, documents = Linker.open(kb), list(Corpus(path, labels=True))
    gold, given = links(documents, kb), links(list(linker.link_corpus(documents)))
    found = links(list(linker.link_corpus([Document(each.text) for each in documents])))
    return (
        len(gold),
        100 * len(given & gold) / len(gold),
        f1(given, gold),
        f1(found, gold),
        100 * len(found & gold) / max(1, len(found)),
    )


@click.command(help=__doc__)
@click.argument("data", type=PATH)
@click.argument("suppliers", type=PATH)
@click.argument("work", type=click.Path(path_type=Path))
def main(data, suppliers, work):
    sets = [
        (name, data / f"own/{name}/entities.jsonl.gz", "en", data / f"own/{name}/dev.jsonl.gz")
        for name in ("diseases", "phenotypes", "places")
    ]
    sets += [
        (name, data / "languages/items.jsonl.gz", ["en", "fr", "ru"], data / f"languages/{name}.dev.jsonl.gz")
        for name in ("french", "russian")
    ]
    sets.append(("tickets", suppliers / "entities.csv", "en", suppliers / "tickets.jsonl"))
    rows = [
        (name, *scores(KnowledgeBase.build(source, work / name, lang=lang), path)) for name, source, lang, path in sets
    ]
    print_table(rows, ["", "mentions", "accuracy", "F1 with NIL", "F1 from raw text", "its precision"])


if __name__ == "__main__":
    main()
