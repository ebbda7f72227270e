"""The routes of the Reconciliation API 0.2."""

import re
from html import escape
from typing import Annotated, Any
from urllib.parse import parse_qs, quote

from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse
from msgspec import Meta, Raw

from entitylink.service.engine import Engine
from entitylink.service.guard import Refusal
from entitylink.service.reconcile import matching
from entitylink.service.reconcile.matching import MOST_QUERIES, PROPERTY_NAMES, Extension
from entitylink.service.wire import answer, decode
from kbindex.identifiers import OWN_URI, WIKIDATA_URI
from kbindex.kb import KnowledgeBase
from kbindex.records import WIKIDATA

_BULK = 10_000  # characters
Batch: Any = Annotated[dict[str, Raw], Meta(max_length=MOST_QUERIES)]
Prefix = Annotated[str, Query(max_length=1000)]
Cursor = Annotated[int, Query(ge=0, le=1000)]


def add_reconciliation(app: FastAPI, engine: Engine, token: str | None) -> None:
    async def respond(request: Request, queries: str | None, extend: str | None) -> Response:
        kb = engine.kb
        if queries is not None:
            return answer(await engine.aside(lambda: _reconciled(kb, queries), len(queries) > _BULK))
        if extend is not None:
            return answer(
                await engine.aside(lambda: matching.extend(kb, decode(extend, Extension)), len(extend) > _BULK)
            )
        return answer(_manifest(kb, f"{str(request.base_url).rstrip('/')}/reconcile", token))

    @app.get("/reconcile")
    async def reconcile(request: Request, queries: str | None = None, extend: str | None = None) -> Response:
        """The service's manifest, or the answer to a batch of `queries` or to `extend`."""
        return await respond(request, queries, extend)

    @app.post("/reconcile")
    async def reconcile_form(request: Request) -> Response:
        """The same, with the parameters as a form."""
        try:
            form = {
                name: values[0] for name, values in parse_qs((await request.body()).decode(), max_num_fields=20).items()
            }
        except ValueError:
            raise Refusal(400, "Send queries or extend as an URL-encoded form in UTF-8.") from None
        form = dict(request.query_params) | form
        if "queries" not in form and "extend" not in form and await request.body():
            raise Refusal(400, "Send queries or extend as an URL-encoded form.")
        return await respond(request, form.get("queries"), form.get("extend"))

    @app.get("/reconcile/suggest/entity")
    @app.get("/reconcile/suggest/type")
    async def suggest_entity(request: Request, prefix: Prefix = "", cursor: Cursor = 0) -> Response:
        """Entities, or classes, whose names start so."""
        kb = engine.kb

        def search() -> list[dict[str, str]]:
            found = [*filter(None, [kb.by_id(prefix)]), *kb.search(prefix, limit=cursor + 20)]
            own = [name for name in kb.snapshot.own_types() if name.casefold().startswith(prefix.casefold())]
            types = [{"id": name, "name": name} for name in own] if request.url.path.endswith("type") else []
            return types + [{"id": c.id, "name": c.label, "description": c.description or ""} for c in found]

        return answer({"result": (await engine.aside(search))[cursor : cursor + 20]})

    @app.get("/reconcile/suggest/property")
    async def suggest_property(prefix: Prefix = "", cursor: Cursor = 0) -> Response:
        """The properties that queries and data extension can use."""
        known = _properties(engine.kb)
        found = [p for p in known if any(prefix.casefold() in text.casefold() for text in p.values())]
        typed = (
            [{"id": prefix, "name": prefix}]
            if re.fullmatch(r"P\d+", prefix) and all(p["id"] != prefix for p in known)
            else []
        )
        return answer({"result": (typed + found)[cursor:]})

    @app.get("/reconcile/properties")
    async def propose_properties(type: Prefix = "") -> Response:
        """The properties offered for data extension."""
        return answer({"type": type, "properties": _properties(engine.kb)})

    @app.get("/reconcile/preview", response_class=HTMLResponse)
    async def preview(id: Prefix) -> Response:
        """A small page on an entity."""
        found = engine.kb.by_id(id)
        if found is None:
            raise Refusal(404, "The KB has no such id.")
        label, identifier, description = (escape(text or "") for text in (found.label, found.id, found.description))
        page = '<!doctype html><meta charset="utf-8"><body style="font: 13px sans-serif">'
        page += f"<b>{label}</b> {identifier}<p>{description}"
        return HTMLResponse(page, headers={"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"})


def _reconciled(kb: KnowledgeBase, batch: str) -> dict[str, Any]:
    """A bad cell fails only its own row. A batch with no good query is refused."""
    given, queries, refusals = decode(batch, Batch), dict[str, matching.Query](), dict[str, Refusal]()
    for key, raw in given.items():
        try:
            queries[key] = decode(bytes(raw), matching.Query)
        except Refusal as refusal:
            refusals[key] = refusal
    if refusals and not queries:
        raise next(iter(refusals.values()))
    results = matching.reconcile(kb, queries)
    return {key: results.get(key) or {"result": [], "error": refusals[key].reason} for key in given}


def _properties(kb: KnowledgeBase) -> list[dict[str, str]]:
    kept = {
        name: name
        for name in (*kb.snapshot.options.keep_properties, *sorted(filter(str.islower, kb.snapshot.properties)))
    }
    return [{"id": identifier, "name": name} for identifier, name in (kept | PROPERTY_NAMES).items()]


def _manifest(kb: KnowledgeBase, url: str, token: str | None) -> dict[str, Any]:
    is_wikidata = kb.snapshot.sources == {WIKIDATA}
    secret = f"token={quote(token, safe='')}" if token else ""
    preview = f"{url}/preview?id={{{{id}}}}{secret and '&'}{secret}"

    def service(path: str) -> dict[str, str]:
        return {"service_url": url, "service_path": f"{path}{secret and '?'}{secret}"}

    return {
        "versions": ["0.2"],
        "name": f"kbindex: {kb.path.name}",
        "identifierSpace": WIKIDATA_URI if is_wikidata else OWN_URI,
        "schemaSpace": "http://www.wikidata.org/prop/direct/",
        "defaultTypes": [matching.named(kb, "Q5")] if kb.by_id("Q5") else [],
        "view": {"url": "https://www.wikidata.org/wiki/{{id}}" if is_wikidata else preview},
        "preview": {"url": preview, "width": 400, "height": 100},
        "suggest": {kind: service(f"/suggest/{kind}") for kind in ("entity", "type", "property")},
        "extend": {"propose_properties": service("/properties"), "property_settings": []},
        "batchSize": 50,
    }
