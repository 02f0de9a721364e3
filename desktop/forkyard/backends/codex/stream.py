"""Turns the notifications of Codex's app server into events."""

import re
from collections.abc import Iterator

from forkyard.backends.common.clipping import clipped
from forkyard.backends.common.progress import patch_between, planned, tidy_patch
from forkyard.backends.common.reads import inside, shell_reads, shown_path, unwrapped
from forkyard.backends.common.wire import Json
from forkyard.backends.events import (
    AgentEvent,
    Compacted,
    FailureKind,
    Filled,
    LimitsReported,
    LimitWindow,
    Notice,
    QuestionAsked,
    Said,
    ToolFinished,
    ToolKind,
    ToolStarted,
    Used,
)
from forkyard.backends.failures import TurnFailedError
from forkyard.system.model_names import in_tier

_COUNTS = ("inputTokens", "outputTokens", "cachedInputTokens", "cacheWriteInputTokens")
_FAILURES = {
    "contextWindowExceeded": FailureKind.OVERFLOW,
    "usageLimitExceeded": FailureKind.RATE_LIMITED,
    "rateLimitExceeded": FailureKind.RATE_LIMITED,
    "serverOverloaded": FailureKind.RATE_LIMITED,
    "flexUnavailable": FailureKind.RATE_LIMITED,
    "policyCapacityUnavailable": FailureKind.RATE_LIMITED,
    "apiKeySpendLimitExceeded": FailureKind.BILLING,
    "projectSpendLimitExceeded": FailureKind.BILLING,
    "organizationSpendLimitExceeded": FailureKind.BILLING,
    "unauthorized": FailureKind.NOT_SIGNED_IN,
}
_TOOLS: dict[str, tuple[str, ToolKind]] = {
    "commandExecution": ("Shell", "command"),
    "fileChange": ("Edit", "edit"),
    "mcpToolCall": ("", "other"),
    "webSearch": ("WebSearch", "search"),
    "imageView": ("ViewImage", "read"),
    "collabAgentToolCall": ("Subagent", "subagent"),
}


def http_status(error: Json) -> int | None:
    info = error["codexErrorInfo"]
    return next((info[name]["httpStatusCode"].count for name in info.fields), None)


def _patch(change: Json) -> str:
    text = change["diff"].text
    match change["kind"]["type"].text:
        case "add":
            return patch_between("", text)
        case "delete":
            return patch_between(text, "")
    return tidy_patch(text.splitlines())


def _limits(limits: Json) -> Iterator[LimitsReported]:
    group = limits["limitId"].text or "codex"
    windows = [
        LimitWindow(
            name if group == "codex" else f"{group} {name}",
            limits[name]["windowDurationMins"].count,
            limits[name]["usedPercent"].amount,
            limits[name]["resetsAt"].amount,
        )
        for name in ("primary", "secondary")
        if limits[name]
    ]
    if windows:
        yield LimitsReported(windows)


class CodexStream:
    def __init__(self, cwd: str) -> None:
        self.thread = ""
        self.model: str | None = None
        self.tier: str | None = None
        self.warnings: list[str] = []  # Those that say that its sandbox does not work.
        self.edits: dict[str, str] = {}  # The paths of each open patch, for its approval.
        self._cwd = cwd
        self._live_turns: set[str] = set()
        self._totals: dict[str, list[int]] = {}
        self._subagent_models: dict[str, str] = {}
        self._streamed: set[str] = set()
        self._resets_at: float | None = None

    def read(self, method: str, params: Json) -> Iterator[AgentEvent]:
        subagent = params["threadId"].text != self.thread
        match method:
            case "turn/started":
                self._live_turns.add(params["turn"]["id"].text)
            case "item/agentMessage/delta":
                self._streamed.add(params["itemId"].text)
                yield Said(params["itemId"].text, params["delta"].text, subagent)
            case "item/started" if params["item"]["type"].text in _TOOLS:
                yield self._started(params["item"], subagent)
            case "item/completed":
                yield from self._completed(params["item"], subagent)
            case "thread/tokenUsage/updated":
                yield from self._usage(params, subagent)
            case "model/rerouted" if not subagent:
                self.model = params["toModel"].text or self.model
            case "mcpServer/startupStatus/updated" if params["status"].text == "failed":
                yield Notice(clipped(params["error"].text, 1000))
            case "account/rateLimits/updated":
                windows = (params["rateLimits"][name] for name in ("primary", "secondary"))
                spent = (w for w in windows if (w["usedPercent"].amount or 0) >= 100)
                self._resets_at = max((w["resetsAt"].amount or 0 for w in spent), default=0) or None
                yield from _limits(params["rateLimits"])
            case "turn/plan/updated" if not subagent:
                yield planned(params["plan"])
            case "configWarning" | "warning":
                yield from self._warning(params)

    def _warning(self, params: Json) -> Iterator[Notice]:
        words = " ".join(params[key].text for key in ("summary", "details", "message")).strip()
        if "will use the bundled bubblewrap" in words:
            return  # That one works as well.
        about_sandbox = bool(re.search("sandbox|bubblewrap|bwrap", words, re.I))
        self.warnings += [words] if about_sandbox else []
        yield Notice(f"Codex warns: {clipped(words, 1000)}", lasting=about_sandbox)

    def failure(self, error: Json) -> TurnFailedError:
        one_model = re.search(r"usage limit for (\S+)\. Switch to another", error["message"].text)
        return TurnFailedError(
            f"{error['message'].text}\n{error['additionalDetails'].text}",
            kind=_FAILURES.get(error["codexErrorInfo"].text),
            status=http_status(error),
            resets_at=self._resets_at,
            limited_model=one_model[1].lower() if one_model else None,
        )

    def _started(self, item: Json, subagent: bool) -> ToolStarted:
        call, (name, kind) = item["id"].text, _TOOLS[item["type"].text]
        paths: list[str] = []
        patch = "\n".join(map(_patch, item["changes"]))
        if kind == "command":
            summary = unwrapped(item["command"].text)
            paths += (a["path"].text for a in item["commandActions"] if a["type"].text == "read")
            folder = item["cwd"].text or self._cwd
            paths += (f"{folder}/{path}" for path in shell_reads(folder, summary))
        elif kind == "edit":
            changed = (p.text for c in item["changes"] for p in (c["path"], c["kind"]["move_path"]))
            summary = self.edits[call] = ", ".join(shown_path(self._cwd, p) for p in changed if p)
        elif not name:
            name, summary = f"{item['server'].text}.{item['tool'].text}", item["arguments"].source
        else:
            summary = item["query"].text or item["path"].text or item["prompt"].text
        reads = inside(self._cwd, paths)
        return ToolStarted(call, name, kind, clipped(summary), reads, subagent, patch)

    def _completed(self, item: Json, subagent: bool) -> Iterator[AgentEvent]:
        key = item["id"].text
        match item["type"].text:
            case "agentMessage":
                if key not in self._streamed:
                    yield Said(key, item["text"].text, subagent)
                self._streamed.discard(key)
                for number, asked in enumerate(item["questions"]):
                    options = tuple(option.text for option in asked["options"])
                    yield QuestionAsked(f"{key}:{number}", asked["title"].text, options, False)
            case "contextCompaction" if not subagent:
                yield Compacted()
            case "subAgentActivity" if item["kind"].text == "started":
                self._subagent_models[item["agentThreadId"].text] = item["model"].text
                yield ToolStarted(key, "Subagent", "subagent", item["agentPath"].text, (), subagent)
                yield ToolFinished(key, subagent=subagent)
            case kind if kind in _TOOLS:
                self.edits.pop(key, None)
                parts = "\n".join(part["text"].text for part in item["result"]["content"])
                output = item["aggregatedOutput"].text or item["error"]["message"].text or parts
                denied = item["status"].text == "declined"
                failed = denied or item["status"].text == "failed" or bool(item["exitCode"])
                yield ToolFinished(key, output, failed, denied, subagent)

    def _usage(self, params: Json, subagent: bool) -> Iterator[AgentEvent]:
        thread, turn, usage = params["threadId"].text, params["turnId"].text, params["tokenUsage"]
        total, last = ([usage[p][name].count or 0 for name in _COUNTS] for p in ("total", "last"))
        before, self._totals[thread] = self._totals.get(thread), total
        if turn not in self._live_turns:
            return  # A resume repeats the figures of an earlier process.
        # A subagent can inherit its parent's total, and an overflow resets the total.
        grown = [now - then for now, then in zip(total, before, strict=True)] if before else last
        whole_input, output, read, written = grown if min(grown) >= 0 else last
        if whole_input or output:
            model = self._subagent_models.get(thread) or self.model
            model = model and in_tier(model, self.tier)
            uncached = max(whole_input - read - written, 0)
            yield Used(f"{turn}:{total[0] + total[1]}", model, uncached, output, read, written)
        # After a compaction there is only an estimate, in totalTokens.
        if not subagent and (fill := last[0] or usage["last"]["totalTokens"].count):
            yield Filled(fill, usage["modelContextWindow"].count or None)
