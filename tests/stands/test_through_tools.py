"""Stand tables as foresters write them, all the way through the tools that use them."""

import numpy as np
import pandas as pd
import pytest

from silvasite.core.tools import TOOLS
from support import ROOT


def groups(folder, table, **options):
    table.to_csv(folder / "in.csv", index=False)
    summary = TOOLS["forest-types"](
        stands=folder / "in.csv", output=folder / "out.csv", **options
    ).run()
    return pd.read_csv(folder / "out.csv"), summary


@pytest.mark.parametrize("seed", range(4))
def test_two_sets_of_formulas_are_parted_in_any_order(tmp_path, seed):
    formulas = np.random.default_rng(seed).permutation(["7杉3马", "7栎3枫"] * 10)
    typed, _ = groups(tmp_path, pd.DataFrame({"树种组成": formulas}))
    assert typed.forest_type.nunique() == 2
    assert typed.groupby("树种组成").forest_type.nunique().tolist() == [1, 1]


def test_per_cent_is_not_cut_as_tenths_without_a_warning(tmp_path):
    table = pd.DataFrame({"a": [90, 10] * 40, "b": [10, 90] * 40})
    typed, _ = groups(tmp_path, table, species_columns="a,b")
    assert typed.twin_group[0] != typed.twin_group[1]
    _, summary = groups(tmp_path, table, species_columns="a,b", cut_levels="0,2,4,6,8")
    assert any("add up to 100" in warning for warning in summary["warnings"])


def test_formulas_give_the_groups_of_the_same_table_in_columns(tmp_path):
    table = pd.read_csv(ROOT / "tests/twinspan/cases/forest_500/input.csv", index_col=0)
    table.columns = ["z" + letter for letter in "abcdefghijklmnopqrst"]
    formulas = table.apply(
        lambda row: "".join(f"{n}{name}" for name, n in row.items() if n), axis=1
    )
    from_columns, _ = groups(tmp_path, table, species_columns=list(table.columns))
    from_text, _ = groups(tmp_path, formulas.to_frame("composition"))
    assert from_text.twin_group.nunique() > 4
    assert from_text.twin_group.tolist() == from_columns.twin_group.tolist()


def test_site_form_run_alone_is_the_same_in_millimetres_and_decimetres(tmp_path):
    random = np.random.default_rng(1)
    dbh_mm = random.integers(80, 400, 200)
    height_dm = np.round(13 + 9 * dbh_mm**0.5 * random.uniform(0.8, 1.2, 200))
    results = []
    for scale in (10, 1):
        table = pd.DataFrame({"dbh": dbh_mm / scale, "height": height_dm / scale})
        table.to_csv(tmp_path / "in.csv", index=False)
        TOOLS["site-form"](stands=tmp_path / "in.csv", output=tmp_path / "out.csv").run()
        results.append(pd.read_csv(tmp_path / "out.csv"))
        assert results[-1].height.tolist() == table.height.tolist()
    assert results[0].site_form.tolist() == results[1].site_form.tolist()
