"""What the routes ask: the current KB, and a worker process that links texts in batches.

Linking has a process of its own, so that however long it computes, lookups are answered.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from embedstore.documents import Document
from entitylink.service.guard import Refusal
from kbindex.core import tasks
from kbindex.core.errors import KbindexError, StorageError
from kbindex.kb import KnowledgeBase

if TYPE_CHECKING:
    from entitylink.linker import Linker

Job = Literal["link", "explain", "describe"]

WAITING_TEXTS, WAITING_CHARS, BATCH_CHARS = 100, 4_000_000, 30_000
_SLOW_JOBS_AT_ONCE = 32
_REFRESH_SECONDS = 0.5


@dataclass(frozen=True)
class Sources:
    kb: Path
    store: Path | None = None
    model: str | None = None
    overrides: Path | None = None
    finder: str | None = None

    def version(self) -> tuple[int, ...]:
        """Changes when the KB, a clustering, a model or the overrides do."""
        made = sorted(self.store.glob("*/[!.]*.safetensors")) if self.store else []
        return tuple(path.stat().st_mtime_ns for path in (self.kb / "CURRENT", *filter(None, [self.overrides]), *made))


@lru_cache(maxsize=1)
def _linker(sources: Sources, _version: object) -> "Linker":
    from entitylink.linker import Linker

    return Linker.open(
        sources.kb, sources.store, model=sources.model, overrides=sources.overrides, finder=sources.finder
    )


def _work(sources: Sources, jobs: list[tuple[Job, Document]]) -> list[Any]:
    linker = _linker(sources, sources.version())
    results: list[Any] = []
    for (job, _), encoded in zip(jobs, linker.pipeline.encode([document for _, document in jobs]), strict=True):
        if job != "describe":
            results += linker.annotate([encoded], explain=job == "explain")
        elif linker.describer:
            results.append(linker.describer.annotate(encoded))
        else:
            results.append(StorageError("Describing needs clusters. Run `kbindex cluster`, and serve with --store."))
    return results


class Engine:
    def __init__(self, sources: Sources) -> None:
        self.sources, self._kb, self._checked = sources, KnowledgeBase.open(sources.kb), time.monotonic()
        self._waiting: list[tuple[Job, Document, asyncio.Future[Any]]] = []
        self._draining: asyncio.Task[None] | None = None
        self._stack, self._slow_jobs, self._bulk_turn = ExitStack(), 0, asyncio.Lock()
        self._runner: tasks.Runner | None = None

    @property
    def kb(self) -> KnowledgeBase:
        if time.monotonic() > self._checked + _REFRESH_SECONDS:
            self._kb, self._checked = self._kb.refreshed(), time.monotonic()
        return self._kb

    def check(self) -> None:
        """Find what is wrong with the store, the model or the overrides before serving."""
        if self.sources != Sources(self.sources.kb):
            self._executor().submit(_work, self.sources, []).result()

    def close(self) -> None:
        self._stack.close()
        self._runner = None

    async def aside[Result](self, work: Callable[[], Result], is_bulk: bool = False) -> Result:
        """Run work in a thread. Bulk jobs take turns, and no other waits for them."""
        if self._slow_jobs >= _SLOW_JOBS_AT_ONCE:
            raise Refusal(429, "The service is busy. Try again shortly.")
        self._slow_jobs += 1
        try:
            async with self._bulk_turn if is_bulk else nullcontext():
                return await asyncio.to_thread(work)
        finally:
            self._slow_jobs -= 1

    async def annotate(self, job: Job, document: Document) -> Any:
        if (
            len(self._waiting) >= WAITING_TEXTS
            or sum(len(waiting.text) for _, waiting, _ in self._waiting) > WAITING_CHARS
        ):
            raise Refusal(429, "Too many texts are waiting. Try again shortly.")
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((job, document, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        result = await answer
        if isinstance(result, Exception):
            raise result
        return result

    async def _drain(self) -> None:
        while self._waiting:
            batch = [self._waiting.pop(0)]
            while self._waiting and sum(len(d.text) for _, d, _ in [*batch, self._waiting[0]]) <= BATCH_CHARS:
                batch.append(self._waiting.pop(0))
            try:
                results = await asyncio.wrap_future(
                    self._executor().submit(_work, self.sources, [job[:2] for job in batch])
                )
            except BrokenExecutor:
                self.close()
                results = [Refusal(503, "The linking worker died, and is being replaced. Try again.")] * len(batch)
            except Exception as error:  # every waiting request must get an answer
                results = [Refusal(503, str(error)) if isinstance(error, KbindexError | OSError) else error] * len(
                    batch
                )
            for (_, _, answer), result in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(result)

    def _executor(self) -> Any:
        self._runner = self._runner or self._stack.enter_context(tasks.processes(1, wait=False))
        return self._runner.executor
