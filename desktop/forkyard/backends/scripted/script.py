"""The script file: rules that match a prompt, each with its steps."""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from forkyard.system.errors import BadInputError, explain
from forkyard.system.files import decode_text
from forkyard.system.model_names import SCRIPTED

TOOL_STEPS = ("write", "read", "shell", "permission", "ask")
_STEPS = ("say", "stream", "sleep", "http", "compact", *TOOL_STEPS)
_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}")


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Usage(Part):
    input: int = Field(default=100, ge=0)
    output: int = Field(default=10, ge=0)
    cache_read: int = Field(default=0, ge=0)
    cache_write: int = Field(default=0, ge=0)
    cost_usd: float | None = Field(default=None, ge=0)

    def overridden(self, later: "Usage") -> "Usage":
        return self.model_copy(update=later.model_dump(exclude_unset=True))


class Step(Part):
    say: str = ""
    stream: int = 0
    per_second: float = Field(default=50, gt=0)
    sleep: float = 0
    compact: bool = False
    http: int = 0
    times: int | None = None
    retry_after: float | None = None
    message: str | None = None
    write: str = ""
    content: str = ""
    read: str = ""
    shell: str = ""
    permission: str = ""
    ask: str = ""
    options: list[str] = ["Yes", "No"]
    usage: Usage = Field(default_factory=Usage)

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if len(self.model_fields_set.intersection(_STEPS)) != 1:
            raise ValueError(f"a step needs exactly one of {', '.join(_STEPS)}")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in _STEPS if kind in self.model_fields_set)

    def filled(self, names: dict[str, str]) -> "Step":
        """The step with each {{name}} replaced."""

        def fill(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(fill, value))
            if isinstance(value, str):
                return _PLACEHOLDER.sub(lambda found: names.get(found[1], found[0]), value)
            return value

        return self.model_copy(update={f: fill(getattr(self, f)) for f in self.model_fields_set})


class Rule(Part):
    match: re.Pattern[str]
    steps: list[Step]
    side: bool = False  # For a real program's title and summary requests; none are made here.
    usage: Usage = Field(default_factory=Usage)

    def captures(self, prompt: str) -> dict[str, str] | None:
        if self.side or not (found := re.search(self.match.pattern, prompt, re.DOTALL)):
            return None
        numbered = enumerate((found[0], *found.groups("")))
        return {str(number): text for number, text in numbered} | found.groupdict("")


class Script(Part):
    rules: list[Rule] = []
    usage: Usage = Field(default_factory=Usage)
    window: int | None = Field(default=200_000, gt=0)
    model: str = SCRIPTED


def load_script(path: Path) -> Script:
    try:
        return Script.model_validate_json(decode_text(path.read_bytes()))
    except ValidationError as error:
        problem = error.errors()[0]
        reason = f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip()
    except UnicodeDecodeError:
        reason = "it is not UTF-8 text"
    except OSError as error:
        reason = error.strerror or explain(error)
    raise BadInputError(f"Cannot use the script {path}: {reason}.")
