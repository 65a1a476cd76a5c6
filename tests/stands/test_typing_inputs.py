"""Composition as foresters write it, all the way through `forest-types`."""

import numpy as np
import pandas as pd
import pytest

from silvasite.core.tools import TOOLS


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
