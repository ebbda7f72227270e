import random
import threading

import pytest

from benchmarks.mirror import Mirror
from helpers import contents, dump_bytes, in_members, many_items, refused, run
from kbindex import KnowledgeBase
from kbindex.core.errors import InputError
from kbindex.dumps import download, pieces, reading, spooling
from kbindex.dumps.streams import UrlStream

NOISE = random.Random(0).randbytes(6_000_000)
DAY, NEXT_WEEK = "20270104", "20270111"


def fetched(stream, offset=0):
    return b"".join(stream.read_from(offset))


@pytest.fixture(scope="module")
def dump(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "dump"
    path.write_bytes(dump_bytes(many_items(12_000)))
    return path.read_bytes(), contents(KnowledgeBase.build(path, path.with_name("kb")))


@pytest.mark.parametrize("allowed", [1, 2, 3, 9])
def test_as_many_connections_as_the_server_allows_up_to_three(allowed, monkeypatch):
    monkeypatch.setenv("KBINDEX_CONTACT", "ada@example.org")
    with Mirror({DAY: NOISE}, rate=8e6, connections=allowed) as mirror:
        assert fetched(UrlStream(mirror.url), 12_345) == NOISE[12_345:]
    assert mirror.most_sending == min(allowed, 3)
    assert sum(status == 429 for _, status, _, _ in mirror.log) < 8
    assert all(
        headers["User-Agent"].startswith("kbindex/") and "ada@example.org" in headers["User-Agent"]
        for *_, headers in mirror.log
    )


@pytest.mark.parametrize("quirk", [{"has_ranges": False}, {"longest_answer": 100_000}])
def test_servers_without_ranges_or_stamina(quirk):
    with Mirror({DAY: NOISE[:3_000_000]}) as mirror:
        vars(mirror).update(quirk)
        assert fetched(UrlStream(mirror.url), 2_500_000) == NOISE[2_500_000:3_000_000]


@pytest.mark.parametrize("has_listing", [True, False])
@pytest.mark.parametrize("trouble", [0, 500, 503])
def test_an_outage_and_a_repointing_lose_nothing(trouble, has_listing):
    with Mirror({DAY: NOISE}) as mirror:
        mirror.has_listing = has_listing
        stream = UrlStream(mirror.url)
        mirror.dumps[NEXT_WEEK], mirror.trouble = NOISE[::-1], trouble
        threading.Timer(0.3, setattr, (mirror, "trouble", None)).start()
        assert fetched(stream) == NOISE


def test_retry_after_holds_every_connection():
    with Mirror({DAY: NOISE}) as mirror:
        stream = UrlStream(mirror.url)
        mirror.trouble, mirror.retry_after = 429, "2"
        threading.Timer(0.5, setattr, (mirror, "trouble", None)).start()
        assert fetched(stream) == NOISE
    refusal = min(when for when, status, _, _ in mirror.log if status == 429)
    assert min(when for when, status, _, _ in mirror.log if status == 206 and when > refusal) > refusal + 1.9


def test_an_outage_of_an_hour_is_outlasted_and_one_without_end_is_reported(monkeypatch):
    class Clock:
        now = 1.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds
            mirror.trouble = None if self.now > ends else 503

    monkeypatch.setattr(download, "time", clock := Clock())
    with Mirror({DAY: NOISE}) as mirror:
        mirror.has_ranges = False
        stream, mirror.trouble, ends = UrlStream(mirror.url), 503, 3600
        assert fetched(stream) == NOISE and clock.now > 3600
        mirror.trouble, ends = 503, 1e9
        with pytest.raises(InputError, match=r"Cannot download .*503"):
            fetched(stream)


def test_a_file_that_changes_in_place_is_refused():
    with Mirror({DAY: NOISE}) as mirror:
        stream, mirror.dumps[DAY] = UrlStream(mirror.url), NOISE + b"more"
        with pytest.raises(InputError, match="changed during"):
            fetched(stream)


def test_a_resumed_build_stays_on_its_dated_file(dump, tmp_path, monkeypatch):
    read = reading.DumpReader.read

    def briefly(*arguments):
        yield from (each for each, _ in zip(read(*arguments), range(2), strict=False))
        raise KeyboardInterrupt

    with Mirror({DAY: dump[0]}) as mirror:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(spooling, "CHECKPOINT_SECONDS", 0)
            patch.setattr(reading.DumpReader, "read", briefly)
            KnowledgeBase.build(mirror.url, tmp_path / "kb", workers=1)
        mirror.dumps[NEXT_WEEK] = dump_bytes(many_items(5))
        kb = KnowledgeBase.build(mirror.url, tmp_path / "kb")
        assert contents(kb) == dump[1] and kb.info()["sources"][0]["date"] == "2027-01-04"
        assert "404" in refused("build", mirror.url + ".missing", "--kb", tmp_path / "other")


def test_large_members_of_a_download_wait_on_disk(dump, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 1000)
    with Mirror({DAY: in_members(dump[0], 2_000_000)}) as mirror:
        assert contents(KnowledgeBase.build(mirror.url, tmp_path / "kb", workers=2)) == dump[1]


def test_an_estimate_builds_nothing(dump, tmp_path, monkeypatch):
    monkeypatch.setattr("kbindex.building.estimate._TRIAL_BYTES", 3_000_000)
    with Mirror({DAY: dump[0]}) as mirror:
        found = KnowledgeBase.estimate(mirror.url)
        assert found.download_bytes == len(dump[0]) and found.items == pytest.approx(12_000, rel=0.05)
        assert "at the peak" in run("build", mirror.url, "--estimate", "--kb", tmp_path / "kb")
    assert not (tmp_path / "kb").exists()
