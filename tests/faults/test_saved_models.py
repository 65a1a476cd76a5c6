"""Models that earlier versions saved still open, and still predict the same."""

import json

import pandas as pd
import pytest
from mishaps import SAVED, run

CASES = [
    pytest.param(file.parent, name, case, id=f"{file.parent.name}-{name}")
    for file in sorted(SAVED.glob("*/cases.json"))
    for name, case in json.loads(file.read_text()).items()
]


@pytest.mark.parametrize(("folder", "name", "case"), CASES)
def test_a_saved_model_predicts_as_it_did(tmp_path, folder, name, case):
    files = {option: folder / file for option, file in case["files"].items()}
    run(case["tool"], **files, output=tmp_path / "out.csv")
    expected = pd.read_csv(folder / f"{name}.csv.gz")
    found = pd.read_csv(tmp_path / "out.csv")[expected.columns]
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-5, atol=1e-9)


def test_the_saved_models_of_a_version_stay_small():
    assert len(CASES) >= 16
    for folder in SAVED.glob("*/"):
        assert sum(file.stat().st_size for file in folder.glob("*")) < 1_500_000
