"""Reads one run's folder. Unknown keys are ignored, and a bad file costs only what it held."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from forkyard.ledger.events import Record
from forkyard.system.files import decode_text
from forkyard.system.text import plural, storable

FILE_LIMIT = 64 * 1024 * 1024
_STAMP = re.compile(r"-(\d{8}T\d{6}Z)$")
_SAFE_NAME = re.compile(r'[^\x00-\x1f/\\:*?"<>|.][^\x00-\x1f/\\:*?"<>|]{0,199}')

T = TypeVar("T")


def _plausible(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 2100:
        raise ValueError("the year is out of range")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, AfterValidator(_plausible)]
Count = Annotated[int, Field(ge=0, le=10**12)]


class _Part(Record):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if value not in (None, "")}


class CheckResult(_Part):
    name: str = "check"
    cmd: str = ""
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    duration_ms: Count = 0


class Approval(_Part):
    reviewer: str | None = None
    verdict: Any = None

    def rejection(self) -> str | None:
        """The reason, if the verdict is a rejection."""
        if not (isinstance(self.verdict, dict) and "Reject" in self.verdict):
            return None
        given = self.verdict["Reject"]
        return str((given.get("reason") if isinstance(given, dict) else given) or "")


class Used(_Part):
    adapter: str | None = None
    role: str = "author"
    input: Count | None = None
    output: Count | None = None
    total: Count | None = None
    approximate: bool = False

    @property
    def is_review(self) -> bool:
        return self.role.lower().startswith("review")


class RunRecord(_Part):
    run_id: str
    adapter: str
    started_at: Moment
    finished_at: Moment | None = None
    prompt: str = ""
    repository: str | None = None
    checks: list[CheckResult] = Field(default=[])
    approval: Approval | None = None
    usage: list[Used] = Field(default=[])
    outcome: str | None = None


class Program(_Part):
    profile: str | None = None
    model: str | None = None


class Provenance(_Part):
    author: Program = Field(default_factory=Program)
    reviewer: Program = Field(default_factory=Program)


class Remark(_Part):
    """A finding, or an escalation's question."""

    at: str = ""
    severity: str = "note"
    said: str = ""


class Decision(_Part):
    approved: bool
    by: str = "A person"
    reason: str = ""


class Line(_Part):
    kind: str
    text: str = ""
    name: str = "tool"
    message: str = ""


@dataclass
class RunFolder:
    id: str
    started_at: float
    record: RunRecord | None
    provenance: Provenance
    findings: list[Remark]
    escalation: Remark | None
    decision: Decision | None
    lines: list[Line]
    problems: list[str] = field(default_factory=list)


def read_folder(folder: Path) -> RunFolder | None:
    """None for a folder that neither its name nor a record shows to be a run."""
    problems: list[str] = []

    def read(name: str, shape: type[T]) -> T | None:
        try:
            text = _text_of(folder / name)
            return None if text is None else _adapter(shape).validate_python(json.loads(text))
        except (OSError, ValueError, RecursionError) as error:
            problems.append(f"Cannot read {folder / name}: {_cause(error)}.")
            return None

    record = read("record.json", RunRecord)
    run_id = record.run_id.strip() if record else ""
    run_id = run_id if is_safe_name(run_id) else storable(folder.name)
    started_at = _time_in(run_id) or (record.started_at.timestamp() if record else None)
    if started_at is None:
        return None
    return RunFolder(
        id=run_id,
        started_at=started_at,
        record=record,
        provenance=read("provenance.json", Provenance) or Provenance(),
        findings=read("findings.json", list[Remark]) or [],
        escalation=read("escalation.json", Remark),
        decision=read("decision.json", Decision),
        lines=_read_lines(folder / "events.jsonl", problems),
        problems=problems,
    )


def is_safe_name(name: str) -> bool:
    """Whether it names a folder inside another, on any system."""
    return bool(_SAFE_NAME.fullmatch(name))


_adapters: dict[Any, TypeAdapter[Any]] = {}


def _adapter(shape: type[T]) -> TypeAdapter[T]:
    if shape not in _adapters:
        _adapters[shape] = TypeAdapter(shape)
    return _adapters[shape]


def _time_in(run_id: str) -> float | None:
    with suppress(ValueError):
        if stamp := _STAMP.search(run_id):
            return _plausible(datetime.fromisoformat(stamp[1])).timestamp()
    return None


def _text_of(path: Path) -> str | None:
    if not path.is_file():
        return None
    if path.stat().st_size > FILE_LIMIT:
        raise ValueError("it is over the limit of 64 MB")
    return decode_text(path.read_bytes(), "replace")


def _read_lines(path: Path, problems: list[str]) -> list[Line]:
    try:
        text = _text_of(path) or ""
    except (OSError, ValueError) as error:
        problems.append(f"Cannot read {path}: {_cause(error)}.")
        return []
    lines, skipped = [], 0
    for line in filter(str.strip, re.split(r"[\r\n]+", text)):
        try:
            lines.append(Line.model_validate(json.loads(line)))
        except (ValueError, RecursionError):
            skipped += 1
    if skipped:
        problems.append(f"Skipped {plural(skipped, 'unreadable line')} in {path}.")
    return lines


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f'"{".".join(map(str, first["loc"]))}": {first["msg"]}'.removeprefix('"": ')
    return str(error.strerror if isinstance(error, OSError) else error)
