import re
from pathlib import Path

import pytest

from compiler.frontends.tflite.translations import TRANSLATIONS
from compiler.lowering.rule import unbound
from compiler.npu.family import family_of
from compiler.pipeline.manual import operator_manual
from tests.support.accelerators import U55, U85

HERE = Path(__file__).parent
RULES = {rule for each in (U55, U85) for rule in family_of(each).lowering.rules.values()}
REWRITES = {unbound(rewrite) for rule in RULES for rewrite in rule.rewrites[: -1 if rule.becomes else None]}


def test_the_page_is_current():
    page = (HERE.parents[2] / "docs/operators.md").read_text(encoding="utf-8")
    assert page == operator_manual(), "run `python -m compiler.pipeline.manual`"


def test_the_rules_name_exactly_the_operators_that_are_imported():
    assert sorted(name for rule in set(family_of(U85).lowering.rules.values()) for name in rule.names) == sorted(
        TRANSLATIONS
    )


@pytest.mark.parametrize("rewrite", sorted(REWRITES, key=lambda rewrite: rewrite.__name__))
def test_each_rewrite_gives_its_reason_and_has_a_test(rewrite):
    assert rewrite.__doc__
    assert any(re.search(rf"\b{rewrite.__name__}\b", path.read_text()) for path in HERE.rglob("test_*.py"))
