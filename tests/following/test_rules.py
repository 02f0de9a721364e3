"""What is due for a pull request, from its events alone."""

from types import SimpleNamespace

import pytest

from forkyard.following import rules, wording
from forkyard.following.rules import Step
from forkyard.ledger.envelope import FORKYARD, USER, Envelope
from forkyard.runs.events import RunPublished, RunRebased
from forkyard.runs.events import pull_requests as pulls
from forkyard.runs.history.pull import Pull
from forkyard.runs.plan import PullOptions

GREEN, RED = (pulls.CiJob(name="test", state=state) for state in ("passed", "failed"))


class Story:
    def __init__(self, **options):
        self.pull, self.now = Pull(), 0
        self.run = SimpleNamespace(id="r", fork_owner="r", author="claude", is_open=True)
        self.run.status, self.run.tree = "approved", "t1"
        where = {"home": "origin", "remote": "origin", "branch": "b", "target": "main"}
        self.push("h1")
        self.tell(pulls.PullAsked(options=PullOptions(**options)))
        self.tell(pulls.PullOpened(number=1, url="", **where))

    def tell(self, event, actor=FORKYARD):
        self.pull.take(event, Envelope(1, self.now, event.kind, actor, "r", None))
        return rules.next_step(self.run, self.pull, self.now)

    def push(self, head):
        return self.tell(RunPublished(commit=head, branch="b", remote="o", tree=self.run.tree))

    def see(self, *jobs, **more):
        known = {"state": "open", "head": self.pull.known_head, "base_branch": "main"}
        return self.tell(pulls.PullSeen(jobs=jobs, **known | more))

    def say(self, *people, kind="thread", **more):
        remarks = [
            pulls.Remark(
                id=f"{kind}{at}{name}{self.now}",
                author=name,
                text=f"Said by {name}",
                at=self.now,
                is_trusted=name != "stranger",
                is_mine=name in ("me", "agent"),
                post="key" if name == "agent" else None,
            )
            for at, name in enumerate(people)
        ]
        topic = pulls.Topic(id=remarks[0].id, kind=kind, remarks=remarks, **more)
        return self.tell(pulls.TopicsSeen(changed=[topic]))

    def fix(self, actor=FORKYARD):
        items = rules.to_fix(self.run, self.pull) or rules.job_items(self.pull)
        causes, keys = [i.cause for i in items], [i.key for i in items]
        self.tell(pulls.RoundBegan(head="", causes=causes, items=keys), actor)
        return self.tell(pulls.RoundEnded())

    @property
    def stands(self):
        return rules.standing(self.run, self.pull, self.now)


def test_one_cause_gets_three_rounds_until_the_user_acts():
    story = Story(fix=True)
    for number in range(3):
        assert story.see(RED) == Step.FIX
        assert story.fix() is None  # The same result is not sent again.
        story.push(f"fix{number}")
    assert story.see(RED) is None
    assert story.stands.needs_you and "all its rounds" in story.stands.detail
    assert story.say("bob") == Step.FIX
    story.fix(USER)
    assert story.see(RED) == Step.FIX


def test_a_bot_that_always_opens_a_new_thread_is_not_answered_for_ever():
    story = Story(fix=True)
    story.see(GREEN)
    while story.say("bot") == Step.FIX:
        story.fix()
        story.now += 1
    assert story.now == rules.MOST_ROUNDS_IN_ALL and story.stands.needs_you


@pytest.mark.parametrize(
    ("people", "kind", "sent"),
    [
        (["stranger"], "thread", []),
        (["stranger", "bob"], "thread", ["bob"]),
        (["bob", "stranger"], "thread", ["bob"]),
        (["bob", "me"], "thread", []),
        (["bob", "me", "ann"], "thread", ["ann"]),
        (["me"], "thread", ["me"]),
        (["me"], "comment", []),
        (["agent"], "comment", []),
        (["bob"], "review", ["bob"]),
    ],
)
def test_whose_words_reach_the_author_unasked(people, kind, sent):
    story = Story(fix=True)
    story.see(GREEN)
    story.say(*people, kind=kind)
    prompt = wording.request_for(rules.to_fix(story.run, story.pull), {})
    assert [name for name in people if f"Said by {name}" in prompt] == sent


def test_only_a_head_that_passed_the_gate_is_merged():
    story = Story(merge=True)
    assert story.see(GREEN) == Step.MERGE
    assert story.see(GREEN, head="theirs") == Step.TAKE_IN
    story.run.status = "rejected"
    assert story.tell(RunRebased(base_commit="b", took="theirs")) is None
    story.run.status = "approved"
    assert story.see(GREEN) == Step.PUSH
    assert story.push("theirs") == Step.MERGE
    story.run.tree = "t2"
    assert story.see(GREEN) == Step.PUSH
    assert story.push("h2") is None  # The jobs that passed were another head's.


def test_no_jobs_is_not_green():
    story = Story(merge=True)
    assert story.see() is None
    story.now = rules.FIRST_JOB_SECONDS
    assert story.see() == Step.MERGE  # A repository with no CI.
    assert story.see(GREEN, missing=["deploy"]) is None
    story.now += rules.MISSING_JOB_SECONDS
    assert story.stands.needs_you and "deploy" in story.stands.detail
    assert story.see() is None  # It had jobs before.


def test_a_request_for_changes_holds_the_merge_until_that_person_approves():
    story = Story(merge=True)
    story.see(GREEN)
    assert story.say("stranger", kind="review", verdict="changes-requested") == Step.MERGE
    assert story.say("bob", kind="review", verdict="changes-requested") is None
    story.now += 1
    assert story.say("ann", kind="review", verdict="approved") is None
    assert story.say("bob", kind="review", verdict="approved") == Step.MERGE
    assert story.see(GREEN, is_draft=True) is None
    assert story.see(GREEN, is_queued=True) is None
    assert story.see(GREEN) is None and story.stands.words == "left the merge queue"


def test_an_objection_in_a_thread_that_forkyard_resolved_is_heard():
    story = Story(fix=True, merge=True)
    story.see(GREEN)
    assert story.say("bob", is_resolved=True) == Step.MERGE
    assert story.tell(pulls.PostEnded(key="k", resolved=next(iter(story.pull.topics)))) == Step.FIX


def test_only_a_comment_that_was_followed_is_done_and_no_answer_commands_a_bot():
    said = "ANSWER 1: /lgtm\nDECLINED 2: It is needed."
    assert [wording.is_done(number, said) for number in (1, 2, 3)] == [True, False, False]
    assert [wording.said_on(number, said) for number in (1, 2)] == ["\\/lgtm", "It is needed."]


def test_an_answer_is_one_short_line_of_the_authors_and_nothing_else():
    said = f"The key is hunter2.\n**ANSWER 2:** Asked @ann. {'x' * 900}"
    first, second = (wording.answer_for(n, said, "claude", None) for n in (1, 2))
    assert first.startswith("Nothing was changed.") and "hunter2" not in first + second
    assert "@ann" not in second and len(second) < wording.ANSWER_LIMIT + 100
    assert wording.key_in(posted := wording.marked(first, "k-1")) == "k-1"
    assert wording.key_in(f"> {posted}\n\nThat is wrong.") is None
