"""Mixed stands are never pure, however they are written. All synthetic."""

import pandas as pd
import pytest

from silvasite import read_stands
from silvasite.core.inventory.stands.formulas import parse_formula

pytestmark = pytest.mark.filterwarnings("ignore::silvasite.SilvasiteWarning")


def shares(field, text, **options):
    found = read_stands(pd.DataFrame({field: [text]}), **options).filter(like="share_")
    return {name.split("_", 2)[2]: value for name, value in found.iloc[0].items()}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        *((text, {"针阔混": 10}) for text in ("杉阔混交", "松阔混", "松栎混交林", "混交林")),
        *((text, {"针叶混": 10}) for text in ("松杉混", "柳杉马尾松混交林")),
        *((text, {"阔叶混": 10}) for text in ("杂木", "常绿落叶阔叶混交林", "杨桦混")),
        *((f"杉木{gap}马尾松", {"杉木": 5, "马尾松": 5}) for gap in "、，/ +-和"),
        ("杉木(310)+栎类(麻栎、栓皮栎)", {"杉木": 5, "栎": 5}),
        ("7杉3马", {"杉木": 7, "马尾松": 3}),
        ("Pinus nigra, Quercus ilex", {"Pinus nigra": 5, "Quercus ilex": 5}),
        ("spruce-fir", {"spruce": 5, "fir": 5}),
        ("Mixed hardwoods", {"mixed broadleaves": 10}),
        *((text, {"杉木": 10}) for text in ("杉 木", "310、杉木", "杉木(杉、沙木)")),
        *((text, {text: 10}) for text in ("Douglas-fir", "oak, red", "Pinus nigra / black pine")),
    ],
)
def test_a_leading_species_may_be_several(text, wanted):
    assert shares("优势树种", text) == wanted


def test_a_name_in_the_species_table_is_not_split():
    own = pd.DataFrame({"name": ["spruce-fir"], "group": ["conifer"]})
    assert shares("species", "spruce-fir", species_table=own) == {"spruce-fir": 10}


@pytest.mark.parametrize("name", ["杂", "杂木", "其他杂木", "硬杂", "杜英", "南酸枣"])
def test_broadleaves_count_as_such(name):
    found = read_stands(pd.DataFrame({"树种组成": [f"5马5{name}"]}))
    assert found.filter(like="share_broadleaf").sum(axis=None) == 5


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("10杉一马", [("杉", 10)]),
        ("杉8马2一阔", [("杉", 8), ("马", 2)]),
        ("8杉2马―阔", [("杉", 8), ("马", 2)]),
        ("9杉一马", [("杉", 9), ("马", 1)]),
        ("7杨3一球悬铃木", [("杨", 7), ("一球悬铃木", 3)]),
    ],
)
def test_the_numeral_one_may_be_a_minus_sign(text, parts):
    assert parse_formula(text) == parts
