"""An ostraka run in Forkyard's terms."""

import re
from collections.abc import Iterator

from forkyard.importers.ostraka.events import Committed, RunImported
from forkyard.importers.ostraka.folder import Remark, RunFolder
from forkyard.runs.events import Decision, Finding, Reviewed
from forkyard.runs.plan import Plan
from forkyard.runs.status import Reason, RunStatus
from forkyard.usage.events import UsageRecorded
from forkyard.usage.report import UNKNOWN


def imported_event(
    run: RunFolder, workspace: str, project_id: str | None, committed: Committed | None
) -> RunImported:
    record = run.record
    status, reason, detail = _outcome(run)
    ended = record.finished_at if record else None
    return RunImported(
        workspace=workspace,
        project_id=project_id,
        prompt=record.prompt if record else "",
        plan=Plan(
            author=record.adapter if record else run.provenance.author.profile or UNKNOWN,
            model=run.provenance.author.model,
            reviewer=_reviewer(run),
            reviewer_model=run.provenance.reviewer.model,
            attempts=1,
        ),
        status=status,
        reason=reason,
        detail=detail,
        started_at=run.started_at,
        ended_at=ended.timestamp() if ended else None,
        work_seconds=max((ended - record.started_at).total_seconds(), 0)
        if ended and record
        else None,
        checks=len(record.checks) if record else 0,
        reviewed=_verdict(run) is not None,
        lines=len(run.lines),
        committed=committed,
    )


def review_event(run: RunFolder, tree: str | None) -> Reviewed | None:
    if not (verdict := _verdict(run)):
        return None
    return Reviewed(
        tree=tree,
        attempt=1,
        reviewer=_reviewer(run) or UNKNOWN,
        decision=verdict[0],
        reason=verdict[1],
        findings=tuple(map(_finding, run.findings)),
    )


def usage_events(run: RunFolder, imported: RunImported) -> Iterator[UsageRecorded]:
    plan = imported.plan
    for number, used in enumerate(run.record.usage if run.record else []):
        yield UsageRecorded(
            request=f"ostraka:{run.id}:{number}",
            backend=used.adapter or (plan.reviewer if used.is_review else plan.author) or UNKNOWN,
            model=plan.reviewer_model if used.is_review else plan.model,
            run=run.id,
            project=imported.project_id,
            role="review" if used.is_review else "author",
            input=used.input,
            output=used.output,
            # Beside both of its parts, a total would count them again.
            total=used.total if used.input is None or used.output is None else None,
            approximate=used.approximate,
        )


def _outcome(run: RunFolder) -> tuple[RunStatus, Reason | None, str]:
    """The status, its reason and its detail."""
    if not (record := run.record):
        return RunStatus.UNFINISHED, None, "Its record.json is missing or cannot be read."
    if run.escalation and (decision := run.decision):
        said = f"{decision.by} {'approved' if decision.approved else 'rejected'} it"
        detail = f"{said}: {decision.reason}" if decision.reason else f"{said}."
        if decision.approved:
            return RunStatus.APPROVED, None, detail
        return RunStatus.REJECTED, Reason.REVIEW_REJECTED, detail
    if run.escalation:
        return RunStatus.ESCALATED, None, run.escalation.said
    last_error = next((line.message for line in reversed(run.lines) if line.kind == "error"), "")
    match (record.outcome or "").strip().lower():
        case "approved":
            return RunStatus.APPROVED, None, ""
        case "failed":
            return RunStatus.FAILED, None, last_error
        case "rejected" if record.approval and (why := record.approval.rejection()) is not None:
            return RunStatus.REJECTED, Reason.REVIEW_REJECTED, why
        case "rejected" if any(check.exit_code != 0 for check in record.checks):
            return RunStatus.REJECTED, Reason.CHECKS_FAILED, ""
        case "rejected":
            return RunStatus.REJECTED, None, last_error
        case "":
            return RunStatus.UNFINISHED, None, "Its record has no outcome."
    return RunStatus.UNFINISHED, None, f'Its record has the unknown outcome "{record.outcome}".'


def _verdict(run: RunFolder) -> tuple[Decision, str] | None:
    if run.escalation:
        return "escalate", run.escalation.said
    if not (approval := run.record.approval if run.record else None):
        return None
    if (why := approval.rejection()) is not None:
        return "reject", why
    return ("approve", "") if approval.verdict == "Approve" else None


def _reviewer(run: RunFolder) -> str | None:
    """Its backend if anything names that, else its name."""
    if run.provenance.reviewer.profile or not (record := run.record):
        return run.provenance.reviewer.profile
    backends = (used.adapter for used in record.usage if used.is_review and used.adapter)
    return next(backends, record.approval.reviewer if record.approval else None)


def _finding(remark: Remark) -> Finding:
    place = re.fullmatch(r"(.+?)(?::(\d{1,9})(?:[-:]\d+)?)?", remark.at.strip())
    path, line = (place[1], place[2] and int(place[2])) if place else (None, None)
    return Finding(path=path, line=line or None, severity=remark.severity, text=remark.said)
