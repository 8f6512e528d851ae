"""The generated pages list what the registries hold."""

import pytest

from tests.docs import operator_page, reference_page


@pytest.mark.parametrize("module", [operator_page, reference_page], ids=lambda m: m.PAGE.name)
def test_the_page_is_current(module):
    assert module.PAGE.read_text(encoding="utf-8") == module.text(), "run make docs"
