import pandas as pd
import pytest

from silvasite.core.errors import InputError
from silvasite.core.tools import PrepareTrees


@pytest.fixture
def prepare(tmp_path):
    """Run the tool on data frames, and return its table and summary."""

    def run(trees, **options):
        for name, value in {"trees": trees, **options}.items():
            if isinstance(value, pd.DataFrame):
                value.to_csv(tmp_path / f"{name}.csv", index=False)
                value = tmp_path / f"{name}.csv"
            options[name] = value
        try:
            summary = PrepareTrees(**options, output=tmp_path / "out.csv").run()
        except InputError:
            assert not (tmp_path / "out.csv").exists()
            raise
        table = pd.read_csv(tmp_path / "out.csv")
        (tmp_path / "out.csv").unlink()
        return table, summary

    return run
