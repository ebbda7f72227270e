import asyncio
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pandas
import pytest
import reconciler
from jsonschema import Draft7Validator
from rdflib import Graph, URIRef
from referencing import Registry
from referencing.jsonschema import DRAFT7

from embedstore.corpora.nif import ITSRDF, NIF
from embedstore.documents import Document, Mention
from entitylink.service.engine import WAITING_TEXTS, Engine, Sources
from helpers import item, refused, shared, start, write_lines
from kbindex.core import tasks


def test_lookups_links_and_descriptions(client):
    assert client.get("/lookup", params={"name": "paris"}).json()["count"] == 3
    assert [found["status"] for found in client.post("/lookup", json={"names": ["Rome", "Nowhere"]}).json()] == [
        "unambiguous",
        "unknown",
    ]
    assert client.post("/link", json={"text": "We flew to Rome.", "id": 7}).json()["mentions"][0]["entity"] == "Q220"
    described = client.post(
        "/describe", json={"text": "We flew to Oslo.", "mentions": [{"start": 11, "end": 15}]}
    ).json()
    assert "city" in described["mentions"][0]["descriptions"][0]
    assert "/link" in client.get("/docs").text


@pytest.mark.parametrize(
    ("path", "content", "status"),
    [
        ("/link", b'{"text": "x", "mentions": [{"start": 0, "end": 9}]}', 422),
        ("/link", b'{"text": "x", "other": ' + b"[" * 200_000, 422),
        ("/link", b'{"text": "\\ud800"}', 422),
        ("/lookup", b"\xff", 422),
        ("/lookup", b" " * 10_000_001, 413),
        ("/reconcile", b"queries=" + b"[" * 200_000, 422),
        ("/nif", b"<a> <b> " + b"[ <c> " * 50_000, 422),
        ("/table", b"PK\x03\x04junk", 422),
        ("/table", b"", 422),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_get_a_reason(client, path, content, status):
    response = client.post(path, content=content)
    assert response.status_code == status
    assert response.json()["detail"]


def test_other_pages_cannot_read(client):
    assert client.get("/health", headers={"Origin": "http://other.example"}).status_code == 403
    assert client.get("/health", headers={"Host": "rebound.example:8000"}).status_code == 403
    assert (
        client.get("/reconcile", headers={"Origin": "http://127.0.0.1:3333"}).headers["access-control-allow-origin"]
        == "http://127.0.0.1:3333"
    )


def test_a_token_guards_everything_but_health(serve, demo):
    assert "--token" in refused("serve", "--kb", demo / "kb", "--host", "not-loopback.invalid")
    with serve("--kb", demo / "kb", "--token", "secret") as guarded:
        assert [guarded.get(path).status_code for path in ("/lookup?name=a", "/?token=wrong", "/health")] == [
            401,
            401,
            200,
        ]
        assert guarded.get("/lookup?name=a", headers={"Authorization": "Bearer secret"}).status_code == 200
        assert [guarded.get(path).status_code for path in ("/?token=secret", "/lookup?name=a")] == [200, 200]


def test_overload_is_refused_and_an_update_drops_nothing(serve, demo, tmp_path):
    kb = shutil.copytree(demo / "kb", tmp_path / "kb")
    with (
        serve("--kb", kb) as running,
        httpx.Client(base_url=running.base_url, timeout=120, trust_env=False, limits=httpx.Limits()) as many,
    ):
        body = {"text": "Rome", "mentions": [{"start": 0, "end": 4}]}
        # Five of these fill the queue, and each takes far longer to link than to send.
        heavy = {"text": "Rome " * 190_000, "mentions": [{"start": 5 * n, "end": 5 * n + 4} for n in range(5000)]}
        content = json.dumps(heavy)
        with ThreadPoolExecutor(30) as pool:
            assert set(pool.map(lambda _: many.post("/link", content=content).status_code, range(30))) == {200, 429}
        update = start("update", write_lines(tmp_path / "new.jsonl", [item(7, "Newcomer")]), "--kb", kb)
        for _ in range(5000):
            assert [running.post("/link", json=body).status_code, running.get("/suggest?name=Rom").status_code] == [
                200,
                200,
            ]
            if running.get("/lookup?name=Newcomer").json()["count"]:
                break
        assert update.wait() == 0
        assert running.get("/health").json()["generation"] == 2


def test_the_queue_holds_a_bounded_number_of_short_texts(demo):
    async def flood(engine):
        document = Document(text="Rome", mentions=[Mention(0, 4)])
        asked = (engine.annotate("link", document) for _ in range(WAITING_TEXTS + 5))
        return await asyncio.gather(*asked, return_exceptions=True)

    with closing(Engine(Sources(demo / "kb"))) as engine:
        answers = asyncio.run(flood(engine))
    assert all(answer.mentions[0].entity for answer in answers[:WAITING_TEXTS])
    assert [answer.status for answer in answers[WAITING_TEXTS:]] == [429] * 5


def test_a_worker_that_loads_a_model_is_kept():
    with tasks.processes(1) as runner:
        worker = runner.executor.submit(os.getpid).result()
        runner.executor.submit(exec, "import sys, time; sys.model = b'x' * 400_000_000; time.sleep(1.1)").result()
        assert runner.executor.submit(os.getpid).result() == worker


def valid(value, name):
    schemas = {path.name: json.loads(path.read_text()) for path in shared("reconciliation-0.2/schemas").glob("*.json")}
    registry = Registry(retrieve=lambda uri: DRAFT7.create_resource(schemas.get(uri.rpartition("/")[2], {})))
    Draft7Validator(schemas[f"{name}.json"], registry=registry).validate(value)
    return value


def test_reconciliation_follows_the_schemas(client):
    valid(client.get("/reconcile").json(), "manifest")
    for example in shared("reconciliation-0.2/examples/reconciliation-query-batch").glob("*/*.json"):
        response = client.post("/reconcile", data={"queries": example.read_text()})
        assert response.status_code == (200 if example.parent.name == "valid" else 422), example
        if response.status_code == 200:
            valid(response.json(), "reconciliation-result-batch")
    for path, prefix, name in (
        ("entity", "Pari", "entities"),
        ("type", "cit", "types"),
        ("property", "VIAF", "properties"),
    ):
        assert valid(
            client.get(f"/reconcile/suggest/{path}", params={"prefix": prefix}).json(), f"suggest-{name}-response"
        )["result"]
    valid(client.get("/reconcile/properties?type=Q5").json(), "data-extension-property-proposal")
    extension = json.dumps(
        {"ids": ["Q5686", "nothing"], "properties": [{"id": name} for name in ("P569", "P214", "P31")]}
    )
    rows = valid(client.get("/reconcile", params={"extend": extension}).json(), "data-extension-response")["rows"]
    assert rows["Q5686"] == {
        "P569": [{"int": 1812}],
        "P214": [{"str": "88666393"}],
        "P31": [{"id": "Q5", "name": "human"}],
    }
    assert "<img" not in client.get("/reconcile/preview?id=Q999002").text


@pytest.mark.parametrize(
    ("query", "match"),
    [
        ({"query": "Rome"}, "Q220"),
        ({"query": "Romee"}, None),
        ({"query": "Rome", "type": "Q5"}, None),
        ({"query": "Paris", "type": "Q5"}, None),
        ({"query": "Charles Dickens"}, None),
        ({"query": "Dickens, Charles, 1812-1870"}, "Q5686"),
        ({"query": "Charles Dickens", "properties": [{"pid": "P569", "v": 1837}]}, "Q999001"),
        ({"properties": [{"pid": "P214", "v": "https://viaf.org/viaf/88666393/"}]}, "Q5686"),
        ({"query": "Rome", "properties": [{"pid": "P31", "v": "human"}]}, None),
    ],
)
def test_a_match_is_claimed_only_where_it_is_safe(client, query, match):
    results = client.get("/reconcile", params={"queries": json.dumps({"q": query})}).json()["q"]["result"]
    assert [result["id"] for result in results if result["match"]] == [match] * bool(match)


def test_a_bad_query_fails_only_its_own_row(client):
    batch = {"bad": {"query": "Lisbon", "properties": [{"pid": "P569", "v": None}]}, "good": {"query": "Lisbon"}}
    found = client.post("/reconcile", data={"queries": json.dumps(batch)}).json()
    assert found["good"]["result"][0]["match"] and found["bad"]["result"] == []
    assert "null" in found["bad"]["error"]


def test_a_third_party_client(client):
    table = reconciler.reconcile(
        pandas.Series(["Lisboa", "Wien"]), type_id="Q515", reconciliation_endpoint=f"{client.base_url}/reconcile"
    )
    assert table["id"].tolist() == ["Q597", "Q1741"]


def test_nif_as_gerbil_sends_it(client):
    request = f"""@prefix nif: <{NIF}> . <http://x.example/1#char=0,16> a nif:Context ; nif:isString "We flew to Rome." .
        <http://x.example/1#char=11,15> nif:beginIndex 11 ; nif:endIndex 15 ; nif:referenceContext <http://x.example/1#char=0,16> ."""
    graph = Graph().parse(data=client.post("/nif", content=request).text, format="turtle")
    assert (
        str(graph.value(URIRef("http://x.example/1#char=11,15"), URIRef(ITSRDF + "taIdentRef")))
        == "http://www.wikidata.org/entity/Q220"
    )


def test_schemathesis_finds_no_server_error(client, tmp_path):
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{client.base_url}/openapi.json",
        "--checks",
        "not_a_server_error",
    ]
    result = subprocess.run(
        [*command, "--max-examples", "15", "--seed", "0", "--phases", "fuzzing"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout[-3000:]


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        (b"Trips;;As of May\nyear;town;note\n2020;Rome;x\n2021;Paris;y\n", ["year", "town", "note"], 2),
        (b"Name\nDickens, Charles\nAusten, Jane\n", ["Name"], 2),
        (b"Rome\nParis, Texas\nLisbon\n", ["name"], 3),
        (",town,size\n0,Zürich,3\n1,Rome,4\n".encode("cp1252"), ["", "town", "size"], 2),
    ],
)
def test_an_uploaded_table_shows_its_real_header(client, content, columns, rows):
    found = client.post("/table", content=content).json()
    assert found["columns"] == columns
    assert found["rows"] == rows
