"""The routes for lookups, descriptions, links, tables and NIF."""

import io
from typing import Annotated

import msgspec
from fastapi import FastAPI, Query, Request, Response
from msgspec import Meta, Struct

from cluster.describer import DescribedMention
from embedstore import annotated
from embedstore.corpora.nif import nif_entries, parse_turtle
from embedstore.documents import Document, as_document
from entitylink.results import LinkedMention
from entitylink.service import uploads
from entitylink.service.engine import Engine, Job
from entitylink.service.guard import Refusal
from entitylink.service.wire import Schemas, answer, decode
from kbindex.core.tables.layout import Layout
from kbindex.core.tables.writing import write_csv
from kbindex.results import Candidate, Lookup

MOST_NAMES, MOST_CANDIDATES, LONGEST_NAME = 10_000, 100, 1000
LONGEST_TEXT, MOST_MENTIONS = 1_000_000, 20_000
_LARGEST_NIF = 2_000_000


class Names(Struct, forbid_unknown_fields=True):
    names: Annotated[list[Annotated[str, Meta(max_length=LONGEST_NAME)]], Meta(max_length=MOST_NAMES)]
    exact: bool = False
    limit: Annotated[int, Meta(ge=1, le=MOST_CANDIDATES)] = 10
    lang: Annotated[list[str], Meta(max_length=20)] = []
    classes: Annotated[list[str], Meta(max_length=20)] = []


class Span(Struct):
    start: int
    end: int


class Text(Struct):
    text: Annotated[str, Meta(max_length=LONGEST_TEXT)]
    id: str | int | None = None
    mentions: Annotated[list[Span], Meta(max_length=MOST_MENTIONS)] | None = None
    explain: bool = False


def add_api(app: FastAPI, engine: Engine, schemas: Schemas) -> None:
    name_query = Query(max_length=LONGEST_NAME)

    @app.get("/lookup", **schemas.route(Lookup))
    async def lookup(
        name: Annotated[str, name_query],
        limit: Annotated[int, Query(ge=1, le=MOST_CANDIDATES)] = 10,
        exact: bool = False,
    ) -> Response:
        """A name's status and its candidates, best first."""
        kb = engine.kb
        return answer(
            await engine.aside(lambda: kb.lookup(name, exact=True, limit=limit))
            if exact
            else kb.lookup(name, limit=limit)
        )

    @app.post("/lookup", **schemas.route(list[Lookup], Names))
    async def lookup_many(request: Request) -> Response:
        """Many names at once, in order."""
        options, kb = msgspec.structs.asdict(decode(await request.body(), Names)), engine.kb
        return await engine.aside(lambda: answer(kb.lookup_many(**options)), is_bulk=True)

    @app.get("/suggest", **schemas.route(list[Candidate]))
    async def suggest(name: Annotated[str, name_query]) -> Response:
        """What an unknown name may mean: by accents, catalogue form or near spelling, or else as a prefix."""
        kb = engine.kb
        return answer(await engine.aside(lambda: kb.suggest(name) or kb.search(name)))

    async def annotate(request: Request, job: Job) -> Response:
        given = decode(await request.body(), Text)
        spans = None if given.mentions is None else [(span.start, span.end) for span in given.mentions]
        document = as_document(Document(given.text, given.id), spans)
        return answer(await engine.annotate("explain" if job == "link" and given.explain else job, document))

    @app.post("/link", **schemas.route(annotated.Annotated[LinkedMention], Text))
    async def link(request: Request) -> Response:
        """Link a text's mentions. Without `mentions` they are found."""
        return await annotate(request, "link")

    @app.post("/describe", **schemas.route(annotated.Annotated[DescribedMention], Text))
    async def describe(request: Request) -> Response:
        """Describe a text's mentions from the store's clusters."""
        return await annotate(request, "describe")

    @app.post("/table", response_class=Response)
    async def table(
        request: Request,
        column: Annotated[int | None, Query(ge=0)] = None,
        sheet: Annotated[str | None, Query(max_length=100)] = None,
        header_row: Annotated[int | None, Query(ge=0, le=10_000)] = None,
        encoding: Annotated[str | None, Query(max_length=30)] = None,
    ) -> Response:
        """The body is a CSV or a workbook. Gives its header, or with `column` (from 0) the table with ids, as CSV."""
        content, kb = await request.body(), engine.kb

        def work() -> Response:
            read, rows = uploads.read_upload(content, Layout(sheet, header_row, encoding))
            header = read.header
            if column is None:
                return answer({"columns": header, "rows": len(rows), "sheet": read.grid.sheet, "sheets": read.sheets})
            if column >= len(header):
                raise Refusal(422, f"The table has {len(header)} columns, counted from 0.")
            out, style = io.BytesIO(), uploads.download_style(read)
            write_csv(uploads.matched(kb, header, rows, column), out, style, passed_through=len(header))
            return Response(out.getvalue(), media_type=f"text/csv; charset={style.encoding.removesuffix('-sig')}")

        return await engine.aside(work, is_bulk=True)

    @app.post("/nif", response_class=Response)
    async def nif(request: Request) -> Response:
        """NIF in Turtle, as GERBIL sends it. Marked phrases are linked; with none, mentions are found."""
        from entitylink.outputs.nif import add_nif

        content = await request.body()
        if len(content) > _LARGEST_NIF:
            raise Refusal(413, f"A NIF request may have {_LARGEST_NIF // 10**6} MB at most.")
        entries = await engine.aside(lambda: list(nif_entries(parse_turtle(content, "The request"))), is_bulk=True)
        if not entries:
            raise Refusal(422, "The request has no nif:Context with a nif:isString.")
        graph = parse_turtle(b"", "")
        for place, entry in entries:
            if isinstance(entry, str) or any(mark in str(entry.id) for mark in '<>" {}|\\^`'):
                raise Refusal(422, f"{place!a}: {entry if isinstance(entry, str) else 'not a valid URI'}.")
            add_nif(graph, await engine.annotate("link", as_document(entry)), str(entry.id))
        turtle = await engine.aside(lambda: graph.serialize(format="turtle"), is_bulk=True)
        return Response(turtle, media_type="application/x-turtle")
