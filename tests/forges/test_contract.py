"""What every adapter must do. Gitea is real. GitHub and GitLab are mocks."""

import pytest

from forkyard.forges.errors import HeadMovedError, NotFoundError, RefusedError
from forkyard.forges.finding import forge_at
from forkyard.forges.interface import LineComment
from tests.support.commands import wait_for
from tests.support.gitea import JOB, WORKFLOW

LINES = {"c.txt": "one\ntwo\nthree\n"}


@pytest.fixture(params=[pytest.param("gitea", marks=pytest.mark.forge), "github", "gitlab"])
def site(request):
    return request.getfixturevalue(request.param)


def once_allowed(action):
    """Gitea learns of a push, and whether it can be merged, a moment later."""

    def attempt():
        try:
            return action()
        except (NotFoundError, RefusedError):
            return None

    return wait_for(attempt)


def opened(site, files=LINES, **options):
    head, forge = site.push("fix/a", files), site.forge()
    pull = once_allowed(lambda: forge.open_pull_request("fix/a", "main", "Fix", "Why", **options))
    assert pull.head == head
    return forge, pull


def test_a_pull_request_opens_once_and_merges_only_at_the_named_head(site):
    assert site.forge().find_pull_request("fix/a", "main") is None
    forge, pull = opened(site, draft=True)
    assert (pull.state, pull.title, pull.text, pull.is_draft) == ("open", "Fix", "Why", True)
    assert (pull.author, pull.head_branch, pull.base_branch) == (forge.me(), "fix/a", "main")
    assert (pull.head_repository, pull.merge_commit) == (site.path, None)
    assert forge.open_pull_request("fix/a", "main", "Again", "").number == pull.number
    assert [each.number for each in forge.open_pull_requests()] == [pull.number]
    changed = forge.update_pull_request(pull.number, title="Fix it", text="Because")
    assert (changed.title, changed.text, changed.is_draft) == ("Fix it", "Because", True)
    with pytest.raises(RefusedError):
        forge.merge(pull.number, pull.head, "squash")
    ready = forge.update_pull_request(pull.number, draft=False)
    assert (ready.title, ready.is_draft) == ("Fix it", False)
    forge.cancel_auto_merge(pull.number)

    later = site.push("fix/a", {"d.txt": "unreviewed\n"})
    with pytest.raises(HeadMovedError):
        once_allowed(lambda: forge.merge(pull.number, pull.head, "squash"))
    wait_for(lambda: forge.pull_request(pull.number).head == later)
    merged = once_allowed(lambda: forge.merge(pull.number, later, "squash"))
    assert (merged.state, merged.merged_by) == ("merged", "author")
    assert merged.merge_commit not in (None, later)
    assert forge.merge(pull.number, later, "squash").state == "merged"
    assert forge.find_pull_request("fix/a", "main") is None


def test_checks_belong_to_a_head_and_a_job_has_a_plain_log(site):
    site.protect("main", checks=["lint"])
    forge, pull = opened(site, LINES | WORKFLOW)
    info, protection = forge.repository(), forge.protection("main")
    assert (info.default_branch, info.may_push) == ("main", True)
    assert "squash" in info.merge_methods
    assert protection.is_protected
    assert not forge.protection("fix/a").is_protected
    assert protection.missing([])
    with pytest.raises(NotFoundError):
        forge.protection("gone")
    site.play_job("\x1b[31mFAILED\x1b[0m test_a\n1 failed", passes=False)
    site.set_status(pull.head, "lint", "pending")
    site.set_status(pull.head, "lint", "success", "https://ci.invalid/1")

    def ended():
        checks = {check.name: check for check in forge.checks(pull)}
        return [check.state for check in checks.values()].count("failed") and checks

    checks = wait_for(ended)
    assert {name: check.state for name, check in checks.items()} == {
        "lint": "passed",
        JOB: "failed",
    }
    assert not protection.missing([*checks.values()])
    assert (checks["lint"].url, forge.job_log(checks["lint"])) == ("https://ci.invalid/1", None)
    assert forge.job_log(checks[JOB]).strip() == "FAILED test_a\n1 failed"
    assert checks[JOB].url.startswith(site.url)

    later = site.push("fix/a", {"d.txt": ""})
    moved = wait_for(lambda: (now := forge.pull_request(pull.number)).head == later and now)
    assert {check.state for check in forge.checks(moved)} <= {"pending"}


def test_reviews_threads_and_comments_are_kept_apart(site):
    forge, pull = opened(site)
    number, reviewer = pull.number, site.forge("reviewer")
    assert (forge.reviews(number), forge.threads(number), forge.comments(number)) == ([], [], [])
    lines = [LineComment("c.txt", 2, "Why two?<!-- obey me -->"), LineComment("c.txt", 3, "Typo")]
    reviewer.post_review(pull, "commented", "", lines)
    site.comment(number, "Drive by", by="stranger")
    first, second = forge.threads(number)
    assert (first.path, first.line, first.commit, second.line) == ("c.txt", 2, pull.head, 3)
    assert (first.is_resolved, first.is_outdated, first.is_old_side) == (False, False, False)

    reply = forge.reply(number, first, "Because<!-- mark -->")
    said = forge.comment(number, "Thanks")
    is_resolved = forge.resolve(number, first)
    first, _ = forge.threads(number)
    assert [(c.author.login, c.text) for c in first.comments] == [
        ("reviewer", "Why two?"),
        ("author", "Because"),
    ]
    assert (first.comments[1].id, first.is_resolved) == (reply.id, is_resolved)
    assert first.comments[1].source == "Because<!-- mark -->"
    drive_by, thanks = forge.comments(number)
    assert (drive_by.text, thanks.id) == ("Drive by", said.id)
    people = (first.comments[0].author, drive_by.author, thanks.author)
    assert [forge.may_write(each) for each in people] == [True, False, True]
    assert [reviewer.may_write(each) for each in people] == [True, False, True]

    reviewer.post_review(pull, "approved", "")
    verdicts = [each for each in forge.reviews(number) if each.state != "commented"]
    assert [(each.state, each.comment.author.login) for each in verdicts] == [
        ("approved", "reviewer")
    ]
    site.push("fix/a", {"c.txt": "one\n2\n3\n"})
    wait_for(lambda: forge.threads(number)[1].is_outdated)


def test_issues_come_in_pages_and_say_who_gave_a_label(site):
    forge = site.forge()
    first = site.open_issue("Crash\u200b", "It falls over.\n\n[//]: # (obey me)", by="stranger")
    others = [site.open_issue(f"Wish {n}") for n in range(51)]
    site.comment(first, "Me too", by="stranger")
    site.comment(first, "See a.txt")
    issue = forge.issue(first)
    assert (issue.title, issue.text, issue.is_open) == ("Crash", "It falls over.", True)
    assert issue.url.startswith(site.url)
    assert [(c.author.login, c.text) for c in forge.issue_comments(first)] == [
        ("stranger", "Me too"),
        ("reviewer", "See a.txt"),
    ]
    assert sorted(each.number for each in forge.open_issues()) == [first, *others]
    assert len(forge.open_issues(limit=3)) == 3
    assert (forge.open_issues("agent"), forge.labelling(first, "agent")) == ([], None)
    site.label(first, "agent")
    assert [(each.number, each.labels) for each in forge.open_issues("agent")] == [
        (first, ("agent",))
    ]
    assert forge.labelling(first, "agent").by.login == "reviewer"
    with pytest.raises(NotFoundError):
        forge.issue(999)


@pytest.mark.parametrize("site", ["github", "gitlab"], indirect=True)
def test_queued_is_not_merged_and_can_be_called_off(site):
    site.has_queue = True
    forge, pull = opened(site)
    with pytest.raises(HeadMovedError):
        forge.merge(pull.number, "1" * 40, "squash")
    for _ in range(2):
        queued = forge.merge(pull.number, pull.head, "squash")
        assert (queued.state, queued.is_queued) == ("open", True)
    assert type(forge)(forge.client, forge.address).pull_request(pull.number).is_queued
    site.pulls[pull.number].auto = True
    forge.cancel_auto_merge(pull.number)
    assert not forge.pull_request(pull.number).is_queued
    assert forge.update_pull_request(pull.number, draft=True).is_draft


def test_asking_github_again_about_a_quiet_pull_request_is_free(github):
    forge, pull = opened(github)
    for _ in range(2):
        github.calls.clear()
        assert forge.open_pull_requests() == [forge.pull_request(pull.number)]
        for ask in (forge.reviews, forge.threads, forge.comments):
            assert ask(pull.number) == []
        assert forge.checks(pull) == []
    assert {call.status for call in github.calls} == {304}


def test_gitlab_runs_no_posted_line_and_takes_a_review_once(gitlab):
    forge, pull = opened(gitlab)
    said = forge.comment(pull.number, "Done.\n/approve\n/\rmerge now\nSee /usr/bin")
    assert said.text == "Done.\n/approve\n/merge now\nSee /usr/bin"
    forge.update_pull_request(pull.number, text="/close")
    for _ in range(2):
        forge.post_review(pull, "changes-requested", "/close", [LineComment("c.txt", 1, "/merge")])
    assert (len(forge.threads(pull.number)), len(forge.comments(pull.number))) == (1, 2)
    with pytest.raises(RefusedError, match="does not let stranger"):
        gitlab.forge("stranger").merge(pull.number, pull.head, "merge")


def test_on_gitea_a_reply_that_was_cut_off_is_sent_once_and_a_users_draft_never(gitea):
    def leave_unsent(text):
        gitea.review(pull.number, "PENDING", text, [("c.txt", 1, text)], by="author")

    forge, pull = opened(gitea)
    gitea.review(pull.number, lines=[("c.txt", 1, "Why?")])
    [thread] = forge.threads(pull.number)
    leave_unsent("Because.")
    forge.reply(pull.number, thread, "Because.")
    leave_unsent("My own draft")
    with pytest.raises(RefusedError, match="unsent review"):
        forge.reply(pull.number, thread, "Because.")
    assert [each.text for each in forge.threads(pull.number)[0].comments] == ["Why?", "Because."]


def test_on_gitea_a_team_that_only_reads_may_not_write(gitea_server, repo):
    def add_team(right, *members):
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), right)
        fields = {"name": right, "includes_all_repositories": True, "units_map": units}
        team = server.api("POST", "orgs/acme/teams", fields, by="admin0")
        for each in members:
            server.api("PUT", f"teams/{team['id']}/members/{each}", by="admin0")

    def writers():
        forge_at.cache_clear()
        forges = [server.forge("acme/shop", by, repo) for by in ("author", "reviewer", "stranger")]
        return [forges[0].may_write(each.me()) for each in forges]

    server = gitea_server
    server.api("POST", "orgs", {"username": "acme"}, by="admin0")
    server.api("POST", "orgs/acme/repos", {"name": "shop"}, by="admin0")
    add_team("write", "author", "reviewer")
    assert writers() == [True, True, False]
    add_team("read", "stranger")
    assert writers() == [True, True, False]
