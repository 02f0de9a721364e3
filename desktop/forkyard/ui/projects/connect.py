"""Asks once before a site that Forkyard does not know is sent the user's sign-in."""

from urllib.parse import urlsplit

from PySide6.QtWidgets import QLineEdit, QWidget

from forkyard import api
from forkyard.api.values.forges import NAMES, likely_kind
from forkyard.ui.context import Context
from forkyard.ui.widgets import Dialog, label
from forkyard.ui.widgets.fields import choice, field, select


class ConnectDialog(Dialog):
    def __init__(self, parent: QWidget, context: Context, site: str) -> None:
        super().__init__(parent, f"Connect to {site.partition('://')[2]}?", "Connect")
        self._context, self._host_name = context, urlsplit(site).hostname
        self._url, self._kind, self._variable = QLineEdit(site), choice(), QLineEdit()
        for kind, name in NAMES.items():
            self._kind.addItem("Gitea or Forgejo" if kind == "gitea" else name, kind)
        select(self._kind, likely_kind(site))
        self._variable.setPlaceholderText("Optional, as in WORK_TOKEN")
        words = (
            "Forkyard will read issues and follow pull requests there as you. It borrows your "
            "sign-in from gh, glab or git, and stores no token."
        )
        self.body.addWidget(label(words, wrap=True))
        self.body.addLayout(field("Address", self._url))
        self.body.addLayout(field("Kind", self._kind))
        self.body.addLayout(field("Variable that has a token", self._variable))

    def submit(self) -> None:
        context, url = self._context, self._url.text().strip().rstrip("/")
        variable = self._variable.text().strip() or None

        def report(found: list[api.forges.SiteReport]) -> None:
            for each in found:
                (context.notify if each.login else context.show_error)(each.detail)

        def saved(_: str) -> None:
            context.settings_saved.emit()
            context.act("Signing in", api.forges.examine(url), report)

        # The proposal came from the remote, so under another name it is the site's SSH host.
        ssh_host = None if f"://{self._host_name}" in url else self._host_name
        saving = api.forges.confirm(url, self._kind.currentData(), variable, ssh_host)
        context.act("Saving", saving, **self.working(saved))
