import pytest
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QLineEdit,
    QPlainTextEdit,
    QSpinBox,
)

from forkyard.system.errors import BadInputError, ForkyardError
from forkyard.ui.widgets import (
    Column,
    Dialog,
    EmptyState,
    PagedModel,
    Table,
    confirm,
    label,
    tooltip,
)
from tests.support.clicks import cells, click, click_row, press, settle, texts, until


def numbers_table(context, declare, numbers):
    @declare
    def some(offset: int, limit: int) -> list[int]:
        return numbers[offset : offset + limit]

    model = PagedModel(context, [Column("Number", str)], key=lambda number: number)
    model.set_fetch(lambda page: some(page.offset, page.limit))
    return Table(model, "Numbers", EmptyState("No numbers yet"))


def test_rows_come_a_page_at_a_time_as_the_user_scrolls(context, show, declare):
    table = show(numbers_table(context, declare, list(range(250))))
    assert len(cells(table)) == 100
    until(lambda: table.scrollToBottom() or len(table.rows.rows) == 250)
    assert table.rows.rows == list(range(250))


def test_the_selection_stays_with_its_row_through_a_refresh(context, show, declare):
    numbers = [1, 2, 3]
    table = show(numbers_table(context, declare, numbers))
    click_row(table, 1)
    for changed, selected in (([9, 8, 7, 1, 2, 3], 2), ([2, 9], 2), ([5, 6], None), ([], None)):
        numbers[:] = changed
        table.rows.refresh()
        settle(context)
        assert (table.rows.rows, table.current()) == (changed, selected)
    assert "No numbers yet" in texts(table)


def test_markup_stays_text_in_a_tooltip_and_a_confirmation(context, show):
    markup, agreed = "<b>bold</b> &amp; <img src=x>", []
    document = QTextDocument()
    document.setHtml(tooltip(markup + "\x1b[31m"))
    assert document.toPlainText() == markup
    dialog = confirm(show(label()), "Sure?", markup, "Yes & go", lambda: agreed.append(True))
    assert markup in texts(dialog)
    click(dialog, "Yes & go")
    assert agreed == [True]


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        *((QLineEdit, "A"), (QPlainTextEdit, "A"), (QCheckBox, "Space")),
        *((QSpinBox, "Up"), (QDoubleSpinBox, "Up"), (QComboBox, "Down")),
    ],
)
@pytest.mark.parametrize(
    ("error", "after"),
    [(BadInputError, ("muted", "Last try: No.")), (ForkyardError, ("bad", "No."))],
)
def test_only_a_refusal_of_the_input_fades_once_it_is_edited(show, kind, key, error, after):
    dialog, editor = Dialog(show(label()), "Ask", "Go"), kind()
    if kind is QComboBox:
        editor.addItems("abcde")
    dialog.body.addWidget(editor)
    dialog.open()
    for _ in range(2):
        dialog.show_error(error("No."))
        assert dialog.error.property("tone") == "bad"
        editor.setFocus()
        press(editor, key)
        press(editor, key)
        assert (dialog.error.property("tone"), dialog.error.text()) == after
