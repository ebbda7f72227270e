"""Putting the service together, and running it."""

import signal
import socket
import sys
from collections.abc import Sequence
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from starlette.middleware.cors import CORSMiddleware

from entitylink.service.api import add_api
from entitylink.service.engine import Engine, Sources
from entitylink.service.guard import LOOPBACK, OPENREFINE_ORIGINS, TOKEN_COOKIE, Guard, Refusal
from entitylink.service.reconcile.routes import add_reconciliation
from entitylink.service.wire import Schemas, answer
from kbindex.core.errors import InputError, KbindexError
from kbindex.core.progress import notice

_PAGE_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


def create_app(engine: Engine, token: str | None = None, origins: Sequence[str] = ()) -> FastAPI:
    # FastAPI's own documentation pages load scripts from the internet.
    app, schemas = FastAPI(title="kbindex", version=version("kbindex"), docs_url=None, redoc_url=None), Schemas()
    add_api(app, engine, schemas)
    add_reconciliation(app, engine, token)
    assets = files("entitylink.service") / "page"

    @app.get("/health")
    async def health() -> Response:
        """Answers as soon as lookups do."""
        return answer({"status": "ok", "generation": engine.kb.snapshot.number})

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        response = HTMLResponse((assets / "index.html").read_bytes(), headers={"Content-Security-Policy": _PAGE_POLICY})
        if token:
            response.set_cookie(TOKEN_COOKIE, token, httponly=True, samesite="strict")
        return response

    @app.get("/page.js", include_in_schema=False)
    async def script() -> Response:
        return Response((assets / "page.js").read_bytes(), media_type="text/javascript")

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return HTMLResponse(_documentation(app.openapi()))

    @app.exception_handler(Refusal)
    @app.exception_handler(KbindexError)
    async def refuse(_: Request, error: Exception) -> Response:
        reason = str(error).encode(errors="replace").decode()
        return (
            error if isinstance(error, Refusal) else Refusal(422 if isinstance(error, InputError) else 409, reason)
        ).response()

    app.openapi().setdefault("components", {}).setdefault("schemas", {}).update(schemas.components)
    allowed = [*OPENREFINE_ORIGINS, *(origin.rstrip("/") for origin in origins)]
    app.add_middleware(Guard, token=token, origins=allowed)
    app.add_middleware(CORSMiddleware, allow_origins=allowed, allow_methods=["GET", "POST"], allow_headers=["*"])
    return app


def _documentation(description: dict[str, Any]) -> str:
    from msgspec import json

    def shown(value: object) -> str:
        return f"<pre>{escape(json.format(json.encode(value)).decode())}</pre>"

    routes = (
        f"<details><summary><b>{method.upper()} {path}</b> "
        f"{escape(route.get('description', ''))}</summary>{shown(route)}</details>"
        for path, methods in description["paths"].items()
        for method, route in methods.items()
    )
    types = (
        f"<details><summary>{name}</summary>{shown(schema)}</details>"
        for name, schema in description["components"]["schemas"].items()
    )
    return (
        '<!doctype html><meta charset="utf-8"><meta name="color-scheme" content="light dark"><title>kbindex API</title>'
        '<body style="font: 15px/1.8 system-ui"><h1>kbindex API</h1><a href="openapi.json">openapi.json</a>'
        f"{''.join(routes)}<h2>Types</h2>{''.join(types)}"
    )


def serve(
    kb: Path, store: Path | None, host: str, port: int, token: str | None, origins: Sequence[str], **linking: Any
) -> None:
    if host not in LOOPBACK and not token:
        raise InputError(f"Listening on {host} lets other machines in. Set a secret with --token or KBINDEX_TOKEN.")
    engine = Engine(Sources(kb.absolute(), store and store.absolute(), **linking))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --port or --host."
        ) from None
    try:
        # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        engine.check()
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            create_app(engine, token or None, origins), log_level="warning", timeout_graceful_shutdown=3
        )
        notice(f"Serving at {address}/ . OpenRefine's address is {address}/reconcile")
        # uvicorn raises the signal again once it has stopped, which would end the process before its worker.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        uvicorn.Server(config).run([listener])
    finally:
        engine.close()
