"""Finding the dated file behind `latest-all`, which is repointed every week, perhaps in the middle of a download."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime

import httpx2

from kbindex.dumps.download import Remote, described

_LATEST = re.compile(r"(.+)/latest-([\w.-]+)")
_DAYS_TO_MAKE = 14  # a dump is named for the day on which it was begun


def dated(client: httpx2.Client, latest: Remote) -> Remote:
    """The same file at an address that stays, or else at the given one."""
    if named := _LATEST.fullmatch(latest.url):
        for day in _days(client, named[1], latest.modified):
            found = _file_at(client, f"{named[1]}/{day}/wikidata-{day}-{named[2]}")
            if (
                found
                and found.size == latest.size
                and (found.version == latest.version or found.modified == latest.modified != "")
            ):
                return found
    return latest


def _file_at(client: httpx2.Client, url: str) -> Remote | None:
    with suppress(httpx2.HTTPError), client.stream("GET", url, headers={"Range": "bytes=0-0"}) as response:
        return described(response.raise_for_status())
    return None


def _days(client: httpx2.Client, folder: str, modified: str) -> Iterator[str]:
    """The newest in the folder's listing, and for a mirror that has none, the days before the file was finished."""
    with suppress(httpx2.HTTPError), client.stream("GET", f"{folder}/") as response:
        listing = next(response.iter_bytes(1 << 20), b"").decode("latin-1")
        days = sorted(set(re.findall(r"\b20\d{6}(?=/)", listing)), reverse=True)[:_DAYS_TO_MAKE]
        response.close()
        yield from days
    with suppress(ValueError):
        finished = parsedate_to_datetime(modified)
        yield from (f"{finished - timedelta(days):%Y%m%d}" for days in range(_DAYS_TO_MAKE))
