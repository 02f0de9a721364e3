"""Sends alerts. Each target has a worker of its own, so that one that hangs delays no other."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import replace

from forkyard.alerts import outbox
from forkyard.alerts.message import Alert, inert, summed_up
from forkyard.ledger.store import Ledger
from forkyard.settings.files import user_settings
from forkyard.system import notifications
from forkyard.system.errors import BadInputError, ForkyardError

log = logging.getLogger(__name__)

# These log the addresses that they are given.
_TALKATIVE = ("apprise", "urllib3", "requests_oauthlib", "oauthlib")


def send_waiting(ledger: Ledger, target: str) -> None:
    with ledger.read() as db:
        waiting = outbox.waiting_for(db, target, ledger.clock())
    if target == outbox.DESKTOP:  # One try: a desktop that is not there will not want them later.
        for alert in summed_up([each.alert for each in waiting if each.alert]):
            notifications.show(alert.heading, alert.text, os.environ)
        outbox.remove(ledger, target, *waiting)
        return
    unsent: list[outbox.Waiting] = []
    for each in waiting:
        # A second failure says that the service is down, and not that it dislikes one alert.
        if each.alert and (len(unsent) > 1 or not _was_sent(target, each.alert, each.tries)):
            unsent.append(each)
        else:
            outbox.remove(ledger, target, each)
    if unsent:
        outbox.put_off(ledger, target, unsent)


def _was_sent(target: str, alert: Alert, tries: int) -> bool:
    try:
        for address in user_settings().alerts[int(target) - 1 :][:1]:  # It may have been removed.
            send(address, alert)
    except ForkyardError as error:
        if not tries:
            log.warning("An alert to address %s failed, and is tried again. %s", target, error)
        return False
    return True


def send(address: str, alert: Alert) -> None:
    """No error names the address, or comes from one that might."""
    for name in _TALKATIVE:
        logging.getLogger(name).propagate = False
        logging.getLogger(name).handlers = [logging.NullHandler()]
    import apprise

    # With no images, no service fetches one from Apprise's site.
    asset = apprise.AppriseAsset(app_id="Forkyard", image_url_mask="", image_url_logo="")
    services = apprise.Apprise(asset=asset)
    text = replace(alert, state=inert(alert.state)).text  # It may name a CI job.
    try:
        service = apprise.Apprise.instantiate(address, asset=asset)
        is_known = service is not None and services.add(service)
        is_sent = is_known and services.notify(text, inert(alert.heading), body_format="text")
    except Exception:
        is_known = is_sent = False
    if not is_known:
        raise BadInputError("Apprise knows no such service, or the address lacks a part.")
    if not is_sent:
        raise ForkyardError("The service is out of reach, or refused the alert.")


def name_of(addresses: Sequence[str], number: int) -> str:
    """As "Address 2 (slack)", which gives away no secret."""
    scheme = re.match(r"(\w{1,20})://", "".join(addresses[number - 1 : number]))
    return f"Address {number} ({scheme[1]})" if scheme else f"Address {number}"
