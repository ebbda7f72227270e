"""The HTTP service on loopback: lookups beside an empty FastAPI route, batches, and lookups while texts are linked."""

import json
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import click
import numpy as np

from benchmarks.measuring import KBINDEX, peer, timed
from embedstore import Corpus
from kbindex import KnowledgeBase
from kbindex.core.output import print_table


def empty_app(port):
    import uvicorn
    from fastapi import FastAPI, Response

    app = FastAPI()

    @app.get("/{path}")
    async def empty():
        return Response()

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


def ask(connection, path, body=None):
    connection.request("GET" if body is None else "POST", path, body and json.dumps(body))
    response = connection.getresponse()
    content = response.read()
    assert response.status == 200, content


@contextmanager
def running(command_for):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(list(map(str, command_for(port)))) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield lambda: HTTPConnection("127.0.0.1", port)
        finally:
            process.terminate()


@click.command(help=__doc__)
@click.argument("kb", type=click.Path(exists=True, path_type=Path))
@click.argument("store", type=click.Path(exists=True, path_type=Path))
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
def main(kb, store, corpus):
    names = KnowledgeBase.open(kb).sql("SELECT name FROM names USING SAMPLE 10000 (reservoir, 1)")["name"].to_pylist()
    paths, texts = (
        [f"/lookup?name={quote(name)}" for name in names],
        [document.text for document in Corpus(corpus)][:60],
    )

    def rate(connection):
        ask(connection, paths[0])
        return len(paths) / timed(lambda: [ask(connection, path) for path in paths])[0]

    with running(lambda port: peer("service", "empty_app", port)) as connect:
        empty = rate(connect())
    with running(lambda port: [KBINDEX, "serve", "--kb", kb, "--store", store, "--port", port]) as connect:
        connection = connect()
        single, batch = rate(connection), len(names) / timed(ask, connection, "/lookup", {"names": names})[0]

        def link_all(own):
            for text in own:
                ask(connect(), "/link", {"text": text})

        linkers, waits = [threading.Thread(target=link_all, args=[texts[at::4]]) for at in range(4)], []
        for linker in linkers:
            linker.start()
        while any(linker.is_alive() for linker in linkers):
            waits.append(timed(ask, connection, paths[len(waits) % len(paths)])[0])
            time.sleep(0.005)
    print_table(
        [
            ("empty route, requests a second", empty),
            ("lookup, requests a second", single),
            ("share of the empty route's rate", single / empty),
            ("batch, names a second", batch),
            ("lookup while linking, 99th percentile, ms", 1000 * float(np.percentile(waits, 99))),
        ]
    )


if __name__ == "__main__":
    main()
