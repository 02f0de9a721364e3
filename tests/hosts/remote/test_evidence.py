"""Probes and reports in a remote fork."""

import asyncio

import pytest

from forkyard.evidence.probing import probe_longer
from forkyard.settings.schema import Check
from tests.support.evidence import CHECK, SHOP, WEAK_LINE, evidence, places, writing


@pytest.mark.slow
def test_a_remote_run_is_probed_on_its_host_once_the_user_asks(sshd, yard):
    yard.settings(evidence={"seconds": 240})
    yard.author(writing(SHOP))
    check = Check(name="test", cmd=f"echo '<testsuite/>' > out.xml; {CHECK}", report="out.xml")
    run = yard.run(checks=[check], host="box")
    assert "no sandbox" in evidence(yard, run).remark
    asyncio.run(probe_longer(yard.ledger, run.id))
    found = evidence(yard, run)
    assert (places(found), found.complete) == ([WEAK_LINE], True), found.remark
    assert not yard.history(run).warnings
