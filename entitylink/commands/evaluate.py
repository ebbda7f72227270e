"""`kbindex evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import entitylink
from cluster.commands.options import clusterings_option
from embedstore.commands.options import corpus_options, finder_option, take_corpus
from entitylink.commands.options import model_option
from kbindex.core.commandline import PATH, examples, json_option, kb_option, refuse, store_option
from kbindex.core.output import print_json, print_table
from kbindex.kb import optional_kb

if TYPE_CHECKING:
    from cluster.evaluation import DescriptionReport

_OPTIONS_OF = {
    "links": ("model", "end_to_end", "errors"),
    "descriptions": ("clusterings", "references", "against", "stop_words"),
}


@click.command(
    epilog=examples(
        "evaluate dev.jsonl --errors 20 --kb wikidata --store news",
        "evaluate dev.jsonl --task descriptions --references leads.jsonl --kb wikidata --store news",
    )
)
@click.argument("labelled", nargs=-1, required=True, type=PATH)
@click.option("--task", type=click.Choice(["links", "descriptions", "anchors"]), default="links", show_default=True)
@kb_option(required=False)
@store_option(required=False)
@model_option
@click.option("--end-to-end", is_flag=True, help="Also score links whose mentions are found in the raw text.")
@click.option("--errors", type=click.IntRange(0), default=10, show_default=True, help="Wrong links to show.")
@clusterings_option
@click.option("--references", type=PATH, help="JSON Lines of entity, lead, first_sentence and definition.")
@click.option("--against", type=click.Choice(["first_sentence", "lead"]), default="first_sentence", show_default=True)
@click.option("--stop-words", type=PATH, help="Words that description F1 ignores.")
@finder_option
@corpus_options
@json_option
def evaluate(
    labelled: tuple[Path, ...], task: str, kb: Path | None, store: Path | None, as_json: bool, **options: Any
) -> None:
    """Score links, descriptions or anchors against gold labels, beside a baseline."""
    from cluster import evaluation
    from kbindex.core.text import read_lines

    for other, names in _OPTIONS_OF.items():
        if other != task:
            refuse(f"with --task {task}", *names)
    if as_json:
        refuse("with --json, which lists every error", "errors")
    if not options["end_to_end"]:
        refuse("without --end-to-end", "finder")
    opened, documents = optional_kb(kb), list(take_corpus(labelled, options, labels=True))
    if task == "links":
        linker = entitylink.Linker.open(opened, store, model=options["model"], finder=options["finder"])
        report = entitylink.evaluate_links(linker, documents, options["end_to_end"])
        if as_json:
            return print_json([report])
        print(f"{report.mentions:,} labelled mentions, {report.in_kb:,} of them in the KB")
        print_table(
            [(name.replace("_", " "), s.value, f"{s.low:.1f} to {s.high:.1f}") for name, s in report.scores.items()]
        )
        wrong = [
            (e.mention, e.gold, e.answer, e.confidence, e.sentence[:80]) for e in report.errors[: options["errors"]]
        ]
        return print_table(wrong, ["mention", "gold", "answer", "confidence", "sentence"])
    if task == "anchors":
        if not opened:
            raise click.UsageError("Scoring anchors needs --kb.")
        anchors = evaluation.evaluate_anchors(opened, documents)
        rows = [(rule, s.anchors, s.precision, s.kept) for rule, s in anchors.items()]
        return (
            print_json([anchors])
            if as_json
            else print_table(rows, ["rule", "anchors", "% right", "% of right ones kept"])
        )
    if not (store and options["references"]):
        raise click.UsageError("Scoring descriptions needs --store and --references.")
    chosen = (
        {"stop_words": frozenset("".join(read_lines(options["stop_words"])).split())} if options["stop_words"] else {}
    )
    describer = entitylink.Describer.open(opened, store, options["clusterings"])
    references = evaluation.read_references(options["references"])
    described = evaluation.evaluate_descriptions(describer, documents, references, options["against"], **chosen)
    return print_json([described]) if as_json else _show_descriptions(described)


def _show_descriptions(report: "DescriptionReport") -> None:
    from cluster.describe.rouge import MEASURES

    rows: list[tuple[object, ...]] = []
    for name, scores in (("clusters", report.scores), ("constant", report.constant_scores)):
        rows.append((f"{name}, top 1", scores.mentions, scores.f1, *map(scores.rouge_top1.get, MEASURES)))
        rows.append((f"{name}, best of 3×3", scores.mentions, None, *map(scores.rouge_best.get, MEASURES)))
    rows += [
        (f"size {size}, top 1", s.mentions, s.f1, *map(s.rouge_top1.get, MEASURES))
        for size, s in report.by_cluster_size.items()
    ]
    print_table(rows, ["", "mentions", "F1", *(f"ROUGE-{name}" for name in MEASURES)])
    print(f"The constant says: {'; '.join(report.constant)}")
