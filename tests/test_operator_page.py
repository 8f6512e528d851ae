"""docs/operators.md lists what the registries hold."""

from support import operator_page


def test_the_page_is_current():
    written = operator_page.PAGE.read_text(encoding="utf-8")
    assert written == operator_page.text(), "run python tests/support/operator_page.py"
