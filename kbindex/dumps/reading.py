"""Reading one dump into the spool: sharing out its pieces, joining their edges and judging the whole."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from kbindex.core.errors import InputError
from kbindex.core.rejects import Rejects
from kbindex.core.tasks import Runner
from kbindex.dumps.parsing import LONGEST_RECORD, LineParser, Parsed, Task, parse_piece
from kbindex.dumps.pieces import DAMAGE, LARGEST_MEMBER, PIECE_BYTES, Position, codec_of, cut, preview
from kbindex.dumps.streams import FileStream, Stream
from kbindex.options import BuildOptions
from kbindex.storage.spool import Spool


class DumpState(Struct):
    """All that is needed to go on reading a dump."""

    rejects: Rejects
    position: Position = Position()
    consumed: int = 0
    lines: int = 0
    carry: bytes = b""
    opened: bool = False
    closed: bool = False
    cut_off: bool = False
    modified: str = ""
    passed_over: dict[str, int] = msgspec.field(default_factory=dict)

    def require_whole(self, name: str, allow_partial: bool) -> None:
        if self.cut_off and not allow_partial:
            raise InputError(
                f"{name} is cut off at line {self.lines:,}, so names would look less ambiguous than they are. "
                "Download it again, or pass --allow-partial to accept it."
            )


@dataclass
class DumpReader:
    stream: Stream
    options: BuildOptions
    spool: Spool
    state: DumpState

    def read(self, runner: Runner, buffer_bytes: int, parked: Path) -> Iterator[None]:
        """Yields whenever the spool and the state agree, so that the caller may save a checkpoint."""
        state, stream, codec = self.state, self.stream, codec_of(self.stream.head)
        indented = re.match(rb"\s*(\[\s*)?\{[ \t]*\r?\n", preview(stream.head).removeprefix(BOM_UTF8))
        # In a small file a member of a tenth of it would leave the other cores idle.
        size = stream.size or 1 << 60
        share = max(4 * PIECE_BYTES, size // 10) if size < LARGEST_MEMBER // 2 else size * 2 // 3
        largest = min(LARGEST_MEMBER, buffer_bytes * (2 if runner.is_local else 1), share)
        path = str(stream.path.resolve()) if isinstance(stream, FileStream) and runner.is_local else None
        pieces = cut(
            codec,
            stream.read_from(state.position.offset),
            state.position,
            largest,
            path,
            parked if runner.is_local else None,
        )
        try:
            if indented:
                for piece in pieces:
                    for part in piece.content():
                        self._carry(part)
                return
            first = self.spool.next_piece
            tasks = (Task(first + 2 * index + 1, piece, self.options) for index, piece in enumerate(pieces))
            for task, parsed in runner.map(parse_piece, tasks, lambda task: len(task.piece.data) / buffer_bytes):
                if not path and isinstance(task.piece.data, str):
                    Path(task.piece.data).unlink()
                if parsed.damage:
                    raise ValueError(parsed.damage)
                self._carry(parsed.head)
                self._absorb(self._parse_carry() if parsed.head else Parsed())
                self._absorb(parsed)
                self._carry(parsed.tail)
                state.position, state.consumed = task.piece.after, max(task.piece.after.offset, task.piece.offset)
                yield
        except EOFError:
            state.cut_off = True
        except DAMAGE as error:
            raise InputError(
                f"{stream.name} is damaged after byte {state.consumed:,} ({error}). Download it again."
            ) from None

    def finish(self, allow_partial: bool) -> None:
        state = self.state
        last = self._parse_carry()
        if last.problems and (state.rejects.good or state.cut_off):  # a broken last line without a line break
            last.problems, state.cut_off = [], True
        self._absorb(last)
        state.cut_off |= state.opened and not state.closed
        state.require_whole(self.stream.name, allow_partial)
        state.rejects.finish()

    def _carry(self, part: bytes) -> None:
        self.state.carry += part
        if len(self.state.carry) > LONGEST_RECORD:
            raise InputError(
                f"{self.stream.name}, line {self.state.lines + 1:,}: a JSON value of over {LONGEST_RECORD >> 20} MB. "
                "Save the dump with one entity a line."
            )

    def _parse_carry(self) -> Parsed:
        parser = LineParser(self.spool.next_piece, self.options)
        parser.add_record(self.state.carry)
        self.state.carry = b""
        return parser.finish()

    def _absorb(self, parsed: Parsed) -> None:
        state = self.state
        self.spool.append(parsed.packed, parsed.records)
        state.rejects.good += parsed.good
        for line, problem in parsed.problems:
            state.rejects.add(f"line {state.lines + line:,}", problem)
        state.lines += parsed.line_breaks
        state.opened |= parsed.opened
        state.cut_off |= parsed.cut_off
        if parsed.closed is not None:
            state.closed = parsed.closed
        state.modified = max(state.modified, parsed.findings.modified)
        for what, count in parsed.findings.passed_over.items():
            state.passed_over[what] = state.passed_over.get(what, 0) + count
