import re
from pathlib import Path

import pytest

from compiler.frontends.tflite.translations import TRANSLATIONS
from compiler.lowering.manual import operator_manual
from compiler.lowering.rules import windows
from compiler.lowering.rules.catalogue import RULES

HERE = Path(__file__).parent
REWRITES = {rewrite for rule in RULES if rule.names for rewrite in rule.rewrites} | set(windows.WINDOW_REWRITES)


def test_the_page_is_current():
    page = (HERE.parents[2] / "docs/operators.md").read_text(encoding="utf-8")
    assert page == operator_manual(), "run `python -m compiler.lowering.manual`"


def test_the_rules_name_exactly_the_operators_that_are_imported():
    assert sorted(name for rule in RULES for name in rule.names) == sorted(TRANSLATIONS)


@pytest.mark.parametrize("rewrite", sorted(REWRITES, key=lambda rewrite: rewrite.__name__))
def test_each_rewrite_gives_its_reason_and_has_a_test(rewrite):
    assert rewrite.__doc__
    assert any(re.search(rf"\b{rewrite.__name__}\b", path.read_text()) for path in HERE.rglob("test_*.py"))
