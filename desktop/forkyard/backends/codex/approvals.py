"""Answers what Codex asks of the user."""

import uuid
from collections.abc import Mapping
from typing import Any

from forkyard.backends.common.reads import unwrapped
from forkyard.backends.common.session import BaseSession
from forkyard.backends.common.wire import Json
from forkyard.backends.events import PermissionAsked, QuestionAsked, ToolKind


async def reply_for(
    session: BaseSession, method: str, params: Json, edits: Mapping[str, str]
) -> dict[str, Any] | None:
    """The result to send back, or None for a request that is not supported."""

    async def permitted(tool: str, kind: ToolKind, detail: str) -> bool:
        # Codex asks for nothing that its own sandbox allows.
        leaves, reason = method.endswith("requestApproval"), params["reason"].text
        asked = PermissionAsked(uuid.uuid4().hex, tool, kind, detail, reason, leaves)
        return await session.permitted(asked)

    match method:
        case "item/commandExecution/requestApproval":
            detail = unwrapped(params["command"].text) or params["reason"].text
            for extra in ("networkApprovalContext", "additionalPermissions"):
                detail += f"\n{params[extra].source}" if params[extra] else ""
            return _decision(await permitted("Shell", "command", detail))
        case "item/fileChange/requestApproval":
            paths = edits.get(params["itemId"].text) or params["reason"].text
            detail = ", ".join(filter(None, (paths, params["grantRoot"].text)))
            return _decision(await permitted("Edit", "edit", detail))
        case "item/permissions/requestApproval":
            wanted = params["permissions"]
            granted = await permitted("Permissions", "other", wanted.source)
            return {"permissions": wanted.raw if granted else {}, "scope": "turn"}
        case "mcpServer/elicitation/request":
            # Only a yes or no can be given; a form or a page to visit is declined.
            is_plain = not params["requestedSchema"]["properties"] and not params["url"]
            arguments = params["_meta"]["tool_params"]
            detail = params["message"].text + (f"\n{arguments.source}" if arguments else "")
            if is_plain and await permitted(params["serverName"].text, "other", detail):
                return {"action": "accept", "content": {}}
            return {"action": "decline"}
        case "item/tool/requestUserInput":
            answers = {}
            for asked in params["questions"]:
                options = tuple(option["label"].text for option in asked["options"])
                question = QuestionAsked(uuid.uuid4().hex, asked["question"].text, options)
                answers[asked["id"].text] = {"answers": [await session.reply_to(question)]}
            return {"answers": answers}
    return None


def _decision(allowed: bool) -> dict[str, Any]:
    return {"decision": "accept" if allowed else "decline"}
