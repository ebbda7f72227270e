"""Everyday sentences, each kind with a small KB of its own. A name is written [as in the text|the id it should get]."""

import re

import pytest

from helpers import item, write_dump, write_lines
from kbindex import KnowledgeBase, Linker, Store

MARK = re.compile(r"\[([^\[\]|]+)\|([^\]]*)\]")
# Each entity is "id; label; description; popularity; aliases". A description that ends in "!" is a person's.
KINDS = {
    "runs of names": (
        """es; Spain; country; 300 / pt; Portugal; country; 250 / gr; Greece; country; 250 / pe; Peru; country; 200
        / cl; Chile; country; 200 / bo; Bolivia; country; 150 / border; Portugal–Spain border; international border; 15""",
        ["Topics: [Greece|gr] [Portugal|pt] [Spain|es]", "We toured [Peru|pe] [Bolivia|bo] [Chile|cl] in May."],
    ),
    "a neighbour qualifies a place": (
        """athens; Athens; capital of Greece; 2500 / ga-athens; Athens; city in Clarke County, Georgia; 50 / ga; Georgia; state of the United States; 200
        / dublin; Dublin; capital of Ireland; 2000 / oh-dublin; Dublin, Ohio; city in Ohio; 30; Dublin / oh; Ohio; state of the United States; 220""",
        ["The band formed in [Athens|ga-athens], [Georgia|ga].", "The summit was held in [Dublin|dublin]."],
    ),
    "titles with punctuation": (
        """mi; Mission: Impossible; film series; 90 / ucla; University of California, Los Angeles; university; 100
        / uc; University of California; university system; 70 / la; Los Angeles; city in California; 250""",
        ["We saw [Mission: Impossible|mi] twice.", "He teaches at the [University of California, Los Angeles|ucla]."],
    ),
    "a defined abbreviation": (
        "nasa; National Aeronautics and Space Administration; space agency; 200; NASA / who; World Health Organization; agency; 200; WHO",
        [
            "The [Northern Amateur Sailing Association|] ([NASA|]) met. [NASA|] wants a new jetty.",
            "The [World Health Organization|who] ([WHO|who]) met. The [WHO|who] wants more nurses.",
        ],
    ),
    "digits": (
        """a; Airbus; aircraft maker; 120 / a380; Airbus A380; airliner; 80 / fox; 20th Century Fox; film studio; 80
        / f; Fiat; car maker; 100 / f500; Fiat 500; car model; 40 / 3i; 3Com; electronics company; 20""",
        [
            "The [Airbus A380|a380] landed.",
            "She drives a [Fiat 500|f500].",
            "[3Com|3i] and [20th Century Fox|fox] were sold.",
        ],
    ),
    "exact beats loose": (
        """un; United Nations; international organisation; 300; UN / nu; Northwestern University; university; 3000; U.N.
        / apple; Apple; technology company; 2000 / tv; Apple TV+; streaming service; 50 / canal; Canal+; television channel; 40
        / f; F#; programming language; 30 / ms; Microsoft; software company; 150 / win; Microsoft Windows; operating system; 900""",
        [
            "The [UN|un] called for a ceasefire.",
            "[Canal+|canal] bought the rights.",
            "I code in [F#|f].",
            "[Microsoft|ms] hired him.",
        ],
    ),
    "famous surnames": (
        """d; Charles Darwin; English naturalist!; 280; Darwin / p; Pablo Picasso; Spanish painter!; 250 / m; Angela Merkel; German politician!; 200; Merkel
        / b; Johannes Brahms; German composer!; 120; Brahms / es; Spain; country; 400""",
        [
            "[Darwin|d] studied finches.",
            "[Picasso|p] painted in [Spain|es].",
            "[Merkel|m] said on Friday that she would go.",
            "[Brahms|b] wrote four symphonies.",
        ],
    ),
    "symbols and HTML": (
        """jj; Johnson & Johnson; drug maker; 60 / hm; H&M; clothes retailer; 50 / sf; San Francisco; city; 250 / it; Italy; country; 330
        / ln; Lyon; city; 120 / so; Sony; company; 150 / c4; Italy 1; television channel; 30""",
        [
            "[Johnson &amp; Johnson|jj] and [H&amp;M|hm] opened in [San&nbsp;Francisco|sf].",
            "[Italy|it]¹ signed.",
            "Back in [Lyon|ln]😍 with my [Sony|so]™ camera.",
        ],
    ),
    "hyphens, initials and line breaks": (
        """tl; Timor-Leste; country; 150 / t; Timor; island; 90 / bw; Baden-Württemberg; state of Germany; 150 / hg; H. G. Wells; writer!; 90
        / cs; C. S. Lewis; writer!; 90 / sa; South Africa; country; 300 / af; Africa; continent; 350""",
        [
            "Voters in [Timor-Leste|tl] and [Baden-Württemberg|bw] went to the polls.",
            "[H. G. Wells|hg] and [C. S. Lewis|cs] wrote about Mars.",
            "Miners in the north of [South\nAfrica|sa] went on strike.",
        ],
    ),
    "lower case": (
        "v; Vladimir Putin; politician!; 90 / la; Los Angeles; city; 250 / ma; Madrid; city; 250",
        ["flew from [los angeles|la] to [madrid|ma] last week", "why did [vladimir putin|v] visit [madrid|ma]"],
    ),
    "other names": (
        """ama; American Historical Association; learned society; 60; American Association / ro; Royal Society; learned society; 90
        / pro; Pro; brand; 20 / ex; Ex; river in England; 20""",
        ["The [American Dental Association|] met.", "The [Royal Poultry Society|] opened its doors."],
    ),
    "short forms": (
        "town; Marlow; town in England; 20 / uk; United Kingdom; country; 400 / sw; Serena Williams; tennis player!; 90 / rw; Robin Williams; actor!; 200",
        [
            "[Denise Marlow|] was elected on Monday. [Marlow|] thanked voters across the [United Kingdom|uk].",
            "[Serena Williams|sw] won again. [Williams|sw] said that she was tired.",
            "[Gethin Williams|] runs the shop. [Williams|] said that trade was slow.",
        ],
    ),
    "the words of sport in business": (
        "br; Brazil; country in South America; 300 / team; Brazil national football team; men's national association football team; 150 / os; Oslo; capital of Norway; 200",
        [
            "The new game beat sales forecasts, and no rival could match its price. [Brazil|br] is the largest market after [Oslo|os]."
        ],
    ),
}


def entity(line):
    identifier, label, description, popularity, *aliases = (part.strip() for part in line.split(";"))
    row = {"id": identifier, "label": label, "description": description.rstrip("!"), "aliases": aliases}
    return row | {"popularity": int(popularity), "types": ["person"] * description.endswith("!")}


@pytest.mark.parametrize("kind", KINDS)
def test_sentences(kind, tmp_path):
    entities, sentences = KINDS[kind]
    table = write_lines(tmp_path / "own.jsonl", map(entity, entities.split("/ ")))
    linker = Linker.open(KnowledgeBase.build(table, tmp_path / "kb"))
    for sentence in sentences:
        links = [(m.text, m.entity) for m in linker.link(MARK.sub(r"\1", sentence)).mentions if m.entity]
        assert links == [pair for pair in MARK.findall(sentence) if pair[1]], sentence


def test_a_prefix_is_no_mention(demo_kb):
    found = Linker.open(demo_kb).link("A pro-Russian party and an ex-Berlin mayor met.").mentions
    assert not {"pro", "ex"} & {mention.text for mention in found}
    assert "Russian" in [mention.text for mention in found]


def test_obscure_namesakes_hide_nothing(tmp_path):
    items = [item(n, "Carter", description=f"village in County{n}", sitelinks=1) for n in range(10, 400)]
    items += [
        item(1, "Jimmy Carter", description="president of the United States", sitelinks=200, P31=[5]),
        item(2, "Carter", description="Wikimedia disambiguation page", P31=[4167410]),
        item(3, "Vermont", description="state of the United States", sitelinks=150),
        item(400, "Carter", description="village in Vermont"),
    ]
    kb = KnowledgeBase.build(write_dump(tmp_path / "dump.json", items), tmp_path / "kb")
    linker = Linker.open(kb)
    assert linker.link("President Carter vetoed the bill.", [(10, 16)]).mentions[0].entity == "Q1"
    assert linker.link("She lives in Carter, Vermont.").mentions[0].entity == "Q400"
    assert kb.snapshot.bearers(["Carter", "Vermont"], [5, 5])[1].tolist() == [True, False]


def test_a_store_gives_the_links_of_its_text_and_needs_no_kb(tmp_path):
    entities, _ = KINDS["digits"]
    kb = KnowledgeBase.build(write_lines(tmp_path / "own.jsonl", map(entity, entities.split("/ "))), tmp_path / "kb")
    texts = [
        {"text": "She drives a Fiat 500 to work at 3Com."},
        {"text": "A Fiat 500.", "mentions": [{"start": 2, "end": 6}]},
    ]
    corpus = write_lines(tmp_path / "corpus.jsonl", texts)
    Store.embed(corpus, tmp_path / "store")
    linker = Linker.open(kb, tmp_path / "store")
    stored = linker.annotate(list(linker.store.documents()))
    assert [each.mentions for each in stored] == [each.mentions for each in linker.link_corpus(corpus)]
    assert [[m.text for m in each.mentions] for each in stored] == [["Fiat 500", "3Com"], ["Fiat"]]
    assert linker.find_mentions(texts[0]["text"]) == [(m.start, m.end) for m in stored[0].mentions]
