"""The real programs as people have them: their own defaults, their sign-in, and bad turns."""

import json
import time

import pytest
from genai_prices import Usage, calc_price

from forkyard.backends.events import (
    CommandsOffered,
    FailureKind,
    LimitsReported,
    Notice,
    PermissionAsked,
    Planned,
    Todo,
    ToolStarted,
    Used,
)
from forkyard.backends.registry import backend_named
from forkyard.hosts.local import LocalHost
from forkyard.settings.schema import Settings
from forkyard.system import folders
from forkyard.usage.totals import run_usage
from tests.backends.talking import talk
from tests.forks.helpers import add_program
from tests.support import model_server
from tests.support.agent_homes import (
    CLIS,
    DUMMY_KEY,
    keep_sign_in_in_files,
    limit_headers,
    use_own_defaults,
    use_subscription,
)
from tests.support.commands import forkyard, forkyard_json, sleepers
from tests.support.repos import commit_files, git, write_files
from tests.support.scripted import MARKER, rule, verdict

WRITE = {"write": "one.txt", "content": "1\n"}


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIS)
def test_with_its_own_defaults_and_its_sign_in_in_a_file(name, model, home, repo):
    server = model([verdict(), rule("", WRITE, {"say": "Done."})])
    use_own_defaults(home)
    keep_sign_in_in_files(home, server.url)
    commit_files(repo, {".agents/notes.md": "", ".env": "OTHER=1\n"})
    run = forkyard_json("run", "--author", name, "--reviewer", name, "Add one", cwd=repo)
    asked = {request["model"] for request in server.requests if request.get("tools")}
    assert run["status"] == "approved" and {run["model"]} == asked
    assert name != "opencode" or asked == {"other"}
    assert f"Model   {run['model']}" in forkyard("show", run["id"]).stdout
    assert not [p for p in home.parent.glob("yard/handed/*") if DUMMY_KEY in p.read_text()]


def test_claudes_reviewer_keeps_the_users_model_and_deny_rules(model, home, fork):
    server = model([rule("", {"read": "notes.txt"}, {"say": "{{result}}"})])
    settings = {"model": "claude-sonnet-5", "permissions": {"deny": ["Read(**/notes.txt)"]}}
    write_files(home, {".claude/settings.json": json.dumps(settings).encode("utf-8-sig")})
    assert "first note" not in talk("claude", fork, "read it", read_only=True).answer
    assert server.last_body["model"] == "claude-sonnet-5"


def test_opencode_with_no_known_model_is_asked_for_one_and_never_picked(model, home, repo):
    model([verdict(), rule("", WRITE)])
    use_own_defaults(home)
    (home / ".local/state/opencode/model.json").unlink()
    assert "Which model" in forkyard("run", "--author", "opencode", "x", cwd=repo, status=2).stderr
    gone = "".join(f'[backends.{name}]\ncommand = ["gone"]\n' for name in ("codex", "gemini"))
    write_files(home.parent, {"yard/config.toml": gone})
    assert forkyard_json("run", "--author", "claude", "x", cwd=repo)["reviewer"] == "claude"


def test_codex_with_no_sandbox_reviews_only_in_a_container(model, home, yard, monkeypatch):
    model([rule(MARKER, {"read": "a.txt"}, {"say": "{{marker}} APPROVE"})])
    failing = 'case "$1" in --help|--version) echo --argv0 --perms --as-pid-1; exit;; esac; '
    add_program(
        home, "bwrap", f'{failing}echo "bwrap: setting up uid map: Permission denied" >&2; exit 1'
    )
    [found] = [each for each in forkyard_json("doctor") if each["name"] == "codex"]
    assert found["state"] == "warning" and "sandbox" in found["detail"]
    run = yard.run(reviewer="codex", permissions="auto")
    assert (run.status, run.reason) == ("failed", "reviewer_failed") and "uid map" in run.detail
    monkeypatch.setattr(LocalHost, "is_contained", True)
    assert yard.resume(run).status == "approved"


@pytest.mark.slow
def test_codex_takes_a_key_from_the_environment_only_if_it_has_no_other_sign_in(model, home, fork):
    server = model()
    config = f'openai_base_url = "{server.url}/v1"\n[features]\nplugins = false\n'
    write_files(home, {".codex/config.toml": config})
    assert talk("codex", fork, "hello").answer == "OK"
    assert server.last_authorization == f"Bearer {DUMMY_KEY}"
    assert not (home / ".codex/auth.json").exists()
    write_files(home, {".codex/config.toml": f'cli_auth_credentials_store = "auto"\n{config}'})
    assert backend_named("codex", Settings()).probe(LocalHost()).signed_in is False
    write_files(
        home, {".codex/config.toml": config, ".codex/auth.json": '{"OPENAI_API_KEY": "own"}'}
    )
    talk("codex", fork, "hello")
    assert server.last_authorization == "Bearer own"


def test_codexs_limits_are_told_from_its_bills(model, fork):
    later = int(time.time()) + 3 * 86400
    limit = {"http": 429, "code": "usage_limit_reached"}
    empty = {"x-codex-rate-limit-reached-type": "workspace_owner_credits_depleted"}
    free = {"plan_type": "free", "resets_at": later}
    model([rule("credits", limit | {"headers": empty}), rule("free", limit | {"error": free})])
    failure = talk("codex", fork, "credits").failure
    assert failure.kind == FailureKind.BILLING and "out of credits" in failure.message
    failure = talk("codex", fork, "free").failure
    assert failure.kind == FailureKind.RATE_LIMITED and 0 < failure.resets_at - later <= 61


def test_claudes_limit_for_opus_names_that_model(model, fork):
    headers = limit_headers(100, int(time.time()) + 3600)
    headers["anthropic-ratelimit-unified-representative-claim"] = "seven_day_opus"
    model([rule("", {"http": 429, "headers": headers})])
    use_subscription()
    failure = talk("claude", fork, "work").failure
    assert (failure.kind, failure.limited_model) == (FailureKind.RATE_LIMITED, "opus")


def test_gemini_goes_on_once_after_an_answer_that_was_cut_off(model, fork):
    cut = {"say": "Half", "finish": "MAX_TOKENS", "usage": {"output": 65_530}}
    model([rule("cut off", {"say": "Whole"}), rule("", cut)])
    assert talk("gemini", fork, "work").answer == "Whole"


def test_claude_is_waited_for_while_its_background_command_runs(model, fork, monkeypatch):
    def background(command):
        return {"shell": command, "args": {"run_in_background": True}}

    model(
        [
            rule("task-notification", {"say": "Built."}),
            rule("still running", {"say": "It serves."}),
            rule("^build", background("sleep 3; echo built > result.txt"), {"say": "Waiting."}),
            rule("^serve", background("sleep 300"), {"say": "Started."}),
        ]
    )
    talk("claude", fork, "build", permissions="auto")
    assert (fork / "result.txt").read_text() == "built\n"
    monkeypatch.setattr("forkyard.backends.claude.session.BACKGROUND_SECONDS", 1)
    served = talk("claude", fork, "serve", permissions="auto")
    assert served.answer == "It serves." and not sleepers(fork)
    assert served.of(Notice) == [Notice("Ended what claude left running: sleep 300.", True)]


def test_claudes_isolated_subagent_works_in_the_fork(model, fork, repo):
    asked = {"description": "d", "prompt": "subtask", "isolation": "worktree"}
    model([rule("^subtask", WRITE), rule("^delegate", {"tool": "Agent", "args": asked})])
    before = git(repo, "worktree", "list"), git(repo, "branch")
    talk("claude", fork, "delegate", permissions="auto")
    assert (fork / "one.txt").exists()
    assert (git(repo, "worktree", "list"), git(repo, "branch")) == before


@pytest.mark.parametrize(
    ("name", "task", "folder"),
    [
        ("claude", "/login returns 500, fix it", ".claude/commands"),
        ("opencode", "/health should return 200", ".config/opencode/command"),
        ("gemini", "/memory leaks", None),
    ],
)
def test_a_task_that_starts_with_a_slash_reaches_the_model(name, task, folder, model, home, fork):
    model([rule("(/\\w+ .*|Mine .*)", {"say": "Seen {{1}}"})])
    assert talk(name, fork, task).answer == f"Seen {task}"
    if folder:
        write_files(home, {f"{folder}/mine.md": "Mine $ARGUMENTS"})
        turn = talk(name, fork, "/mine now")
        assert turn.answer == "Seen Mine now" and "mine" in turn.of(CommandsOffered)[-1].commands


@pytest.mark.parametrize(
    ("name", "said", "finish", "cause"),
    [
        ("gemini", "", "MALFORMED_FUNCTION_CALL", "MALFORMED_FUNCTION_CALL"),
        ("gemini", "", "SAFETY", "SAFETY"),
        ("opencode", "Half", "length", "limit of output tokens"),
    ],
)
def test_a_turn_that_was_cut_short_fails(name, said, finish, cause, model, fork):
    model([rule("", WRITE, {"say": said, "finish": finish})])
    assert cause in talk(name, fork, "write two", permissions="auto").failure.message


QUOTA = "You exceeded your current quota, please check your plan and billing details."


@pytest.mark.parametrize(
    ("name", "failure", "kind"),
    [
        ("codex", {"http": 429, "code": "insufficient_quota"}, "billing"),
        ("codex", {"http": 429, "code": "usage_not_included"}, "billing"),
        ("opencode", {"http": 429, "code": "insufficient_quota", "message": QUOTA}, "billing"),
        (
            "claude",
            {"http": 429, "message": "Usage credits are required for long context."},
            "billing",
        ),
        ("claude", {"http": 529, "code": "overloaded_error"}, "rate_limited"),
        ("codex", {"http": 503, "code": "server_is_overloaded"}, "rate_limited"),
    ],
)
def test_billing_fails_and_an_overloaded_server_is_waited_for(name, failure, kind, model, fork):
    model([rule("", failure)])
    assert talk(name, fork, "work").failure.kind == FailureKind(kind)


@pytest.mark.slow
def test_geminis_requests_are_priced_one_by_one_under_their_real_model(model, home, repo):
    steps = [{"write": f"{n}.txt", "content": "1\n"} for n in range(5)]
    model([verdict(), rule("", *steps, usage={"input": 50_000, "output": 1000})])
    asked = ("run", "--author", "gemini", "--reviewer")
    forkyard(*asked, "me", "Write five", cwd=repo, status=1)
    each = calc_price(Usage(input_tokens=50_000, output_tokens=1000), "gemini-2.5-pro")
    assert forkyard_json("usage")[0]["cost_usd"] == pytest.approx(6 * float(each.total_price))
    use_own_defaults(home)
    run = forkyard_json(*asked, "gemini", "--budget", "0.05", "Write five", cwd=repo, status=1)
    assert run["reason"] == "over_budget" and run["model"].startswith("gemini-")
    assert not any(row["cost_incomplete"] for row in forkyard_json("usage", "--by", "model"))


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_budget_stops_a_model_that_has_no_price(name, model, yard):
    server = model([rule("", WRITE, {"sleep": 600})])
    run = yard.run(author=name, model="my-deployment", budget_usd=0.5, permissions="auto")
    assert run.reason == "no_price" and "my-deployment has no price" in run.detail
    assert name != "codex" or not server.requests


def test_claudes_guess_at_the_cost_of_an_unknown_model_is_not_taken(model, fork):
    model()
    used = talk("claude", fork, "hello", model="my-deployment").of(Used)[-1]
    assert (used.output, used.cost_usd) == (10, None)


def test_geminis_transcript_is_found_under_the_lower_case_name_of_windows(model, home, tmp_path):
    model()
    (fork := tmp_path / "A Fork").mkdir()
    listed = json.dumps({"projects": {str(fork).lower(): "fork"}})
    chat = ".gemini/tmp/fork/chats/session-12345678.jsonl"
    write_files(home, {".gemini/projects.json": listed, chat: ""})
    script = b'Object.defineProperty(process, "platform", {value: "win32"});'
    script += folders.resource("probes", "gemini_facts.js").read_bytes()
    facts = LocalHost().run(["node", "-", "12345678"], cwd=str(fork), stdin=script).stdout
    assert json.loads(facts)["transcript"] == str(home / chat)


def test_claude_behind_a_relay_that_gives_every_answer_one_id(model, yard, monkeypatch):
    usual = model_server.new_id
    monkeypatch.setattr(
        model_server, "new_id", lambda kind: "relay" if kind == "msg" else usual(kind)
    )
    steps = [WRITE | {"usage": {"input": 1000}}, {"say": "Done.", "usage": {"input": 2000}}]
    model([rule("", *steps)])
    runs = [yard.run(author="claude", reviewer="me", permissions="auto") for _ in range(2)]
    with yard.ledger.read() as db:
        assert [run_usage(db, run.id)[0].tokens.input for run in runs] == [3000, 3000]
    assert forkyard_json("usage")[0]["input"] == 6000


def test_codexs_priority_tier_is_in_its_models_name(model, home, fork):
    model()
    config = home / ".codex/config.toml"
    config.write_text(f'service_tier = "priority"\n{config.read_text()}')
    assert talk("codex", fork, "hello").of(Used)[-1].model.endswith(" (fast)")


TODO_TOOLS = {
    "claude": {"tool": "TaskCreate", "args": {"subject": "Add one", "description": "d"}},
    "codex": {
        "tool": "exec",
        "args": 'text(await tools.update_plan({plan: [{step: "Add one", status: "pending"}]}));',
    },
    "gemini": {
        "tool": "write_todos",
        "args": {"todos": [{"description": "Add one", "status": "pending"}]},
    },
    "opencode": {
        "tool": "todowrite",
        "args": {"todos": [{"content": "Add one", "status": "pending", "priority": "low"}]},
    },
}


@pytest.mark.parametrize("name", CLIS)
def test_its_to_do_list_edits_and_a_denials_reason_get_through(name, model, fork):
    escalation = {"sandbox_permissions": "require_escalated", "justification": "Needed."}
    command = {"shell": "python3 -c 1", "args": escalation if name == "codex" else {}}
    server = model([rule("^work", TODO_TOOLS[name], WRITE, command)])
    deny = {PermissionAsked: lambda session, e: session.decide(e.request_id, False, "Use make")}
    turn = talk(name, fork, "work", deny)
    assert turn.of(Planned)[-1].todos == [Todo("Add one", "pending")]
    assert [call.patch for call in turn.of(ToolStarted)] == ["+1", ""]
    [asked] = turn.of(PermissionAsked)
    assert name != "codex" or (asked.reason, asked.leaves_sandbox) == ("Needed.", True)
    assert "Use make" in json.dumps(server.last_body)


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_subscriptions_limits_are_reported(name, model, fork):
    soon = int(time.time()) + 3600
    model(headers=limit_headers(42, resets_at=soon))
    use_subscription()
    windows = talk(name, fork, "hello").of(LimitsReported)[-1].windows
    found = [(each.minutes, each.used_percent, each.resets_at) for each in windows]
    assert found == [(300, 42, soon), (10_080, 7, soon)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_resumed_session_goes_back_to_the_default_effort(name, model, fork, home):
    server = model([rule("", {"say": "Done."})])
    config = json.loads((file := home / ".config/opencode/opencode.json").read_text())
    config["provider"]["scripted"]["models"]["model"]["reasoning"] = True  # So it has efforts.
    file.write_text(json.dumps(config))
    session, sent = None, []
    for effort in (None, "high", None):
        session = talk(name, fork, "Go on", resume=session, effort=effort).session_id
        body = server.last_body
        options = body.get("output_config") or body.get("reasoning") or {}
        sent.append(options.get("effort") or body.get("reasoning_effort"))
    assert sent[0] == sent[2] != sent[1] == "high"
