"""`kbindex demo`."""

from importlib.resources import files
from pathlib import Path

import click

import embedstore
import entitylink
from kbindex.core.commandline import PATH, examples
from kbindex.core.output import print_table
from kbindex.core.publish import sole_writer
from kbindex.kb import KnowledgeBase

_TOLD_APART = (
    "Jordan scored forty points in the last game of the playoffs.",
    "The refugees crossed the border into Jordan last night.",
)


@click.command(epilog=examples("demo", "demo my-demo"))
@click.argument("folder", type=PATH, default="kbindex-demo")
def demo(folder: Path) -> None:
    """Run the whole pipeline on a small bundled dump and corpus, and keep the results in FOLDER."""
    # It replaces FOLDER/kb, which must not be the user's own.
    click.get_current_context().with_resource(sole_writer(folder, "demo"))
    data, store = Path(str(files("entitylink") / "demo")), folder / "store"

    def step(title: str) -> None:
        click.secho(f"\n{title}", bold=True)

    step("1. Build the alias table from a Wikidata dump, and ask how ambiguous names are")
    kb = KnowledgeBase.build(data / "dump.json", folder / "kb")
    lookups = kb.lookup_many(["Jordan", "Paris", "Jaguar", "Lisbon", "Atlantis"])
    print_table(
        [(found.name, found.status, [c.description for c in found.candidates]) for found in lookups], indent="  "
    )
    step("2. Find the mentions in a plain-text corpus, and store their vectors")
    embedded = embedstore.Store.embed(embedstore.Corpus(data / "corpus.txt", split="line"), store, kb=kb)
    print(f"  {embedded.mentions} mentions in {embedded.documents} documents")
    step("3. Cluster the unambiguous mentions, and train a linker with no labels")
    clustering = entitylink.Clustering.build(kb, store)
    members: dict[int, list[str]] = {}
    for name in clustering.names():
        members.setdefault(name.cluster, []).append(name.name)
    print_table([(clustering.texts.cluster_descriptions[c][:1], names) for c, names in members.items()], indent="  ")
    entitylink.Linker.train(kb, store)
    step("4. Tell one name apart in two sentences")
    describer, linker = entitylink.Describer.open(kb, store), entitylink.Linker.open(kb, store)
    for sentence in _TOLD_APART:
        print(f"  {sentence}")
        for described, linked in zip(
            describer.describe(sentence).mentions, linker.link(sentence).mentions, strict=True
        ):
            print(f"    {described.text}: the clusters' {described.caption()}; linked to {linked.caption()}")
    print(f"\nTry: kbindex link 'The Jaguar sped past a Porsche.' --kb {folder / 'kb'} --store {store}")
