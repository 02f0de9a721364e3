"""What the user can do to one agent, and to all."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QWidget

from forkyard import api
from forkyard.api.values.agents import Agent, State
from forkyard.ui.context import Context
from forkyard.ui.conversation.handoff_menu import add_handoff_actions
from forkyard.ui.widgets import Dialog, action, label


def set_paused(context: Context, agent: str | None, paused: bool) -> None:
    """None is every agent."""
    change = api.agents.pause if paused else api.agents.unpause
    context.act("Pausing" if paused else "Continuing", change(agent))


def agent_menu(context: Context, agent: Agent, parent: QWidget) -> QMenu:
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if run_id := agent.run_id:
        action(menu, "Open Run", lambda: context.open_run(run_id, "conversation"))
    paused, is_there = agent.state == State.PAUSED, agent.state != State.OFFLINE
    verb = "Continue" if paused else "Pause"
    action(menu, verb, lambda: set_paused(context, agent.name, not paused), enabled=is_there)
    if agent.waiting or not agent.seat:
        action(menu, "Send a Message…", lambda: MessageDialog(context, agent, parent).open())
    action(menu, "Copy Name", lambda: QApplication.clipboard().setText(agent.name))
    if agent.seat:
        menu.addSeparator()
        add_handoff_actions(context, menu, agent.seat)
    return menu


class MessageDialog(Dialog):
    def __init__(self, context: Context, agent: Agent, parent: QWidget) -> None:
        super().__init__(parent, f"Message {agent.name}", "Send", width=460)
        self._context, self._agent = context, agent.name
        self._field = QLineEdit()
        self._field.setAccessibleName("Message")
        self._field.setMaxLength(2**31 - 1)  # The default would cut a long paste in silence.
        when = "It is waiting, and gets this at once."
        later = "It gets this when it next calls the wait tool."
        self.body.addWidget(label(when if agent.waiting else later, "muted", wrap=True))
        self.body.addWidget(self._field)
        self._field.setFocus()

    def submit(self) -> None:
        sending = api.agents.message(self._agent, self._field.text())
        self._context.act("Sending", sending, **self.working())
