"""The advice about mappings, domains and rights works. All inputs are synthetic."""

import json
import os
from pathlib import Path

import pytest
from advice import follow, run, shapes, text

from silvasite.core.errors import InputError
from silvasite.core.io.domains import save_domains

CHECK, DBH = "check-stands", {"checked_dbh": 20}
LATER = json.dumps({"format": "silvasite-mapping", "version": 99, "options": {}})


@pytest.mark.parametrize("content", ["[1]", LATER])
def test_a_mapping_is_written_anew(tmp_path, content):
    given = {"stands": "x|20", "dbh": "x", "mapping": text("m.json", content)}
    advice = {"mapping": None, "save_mapping": tmp_path / "new.json"}
    follow(tmp_path, "eave out --mapping", CHECK, given, advice, DBH)
    found = run(tmp_path / "again", CHECK, {"stands": "x|20", "mapping": tmp_path / "new.json"})[0]
    assert found["checked_dbh"] == 20


def test_a_field_of_classes_gives_way_to_measurements(tmp_path):
    plain = shapes(dbh=[20], x=[20])

    def coded(folder):
        save_domains(path := plain(folder), "s", {"dbh": {"20": "small", "30": "large"}})
        return path

    given, ways = {"stands": coded, "dbh": "dbh"}, [{"dbh": "x"}, {"stands": plain}]
    follow(tmp_path, "domain or value map", CHECK, given, ways, DBH)


def test_files_are_used_once_they_may_be(tmp_path, monkeypatch):
    """Nothing is closed to root, so the rights are imitated."""
    given = {"stands": "x|20", "dbh": "x", "save_mapping": tmp_path / "m.json"}
    run(tmp_path / "first", CHECK, given)
    with monkeypatch.context() as closed, pytest.raises(InputError, match="Allow changes"):
        closed.setattr(os, "access", lambda *_: False)
        run(tmp_path / "read-only", CHECK, given)
    assert run(tmp_path / "allowed", CHECK, given)[0]["checked_dbh"] == 20

    def denied(path, *arguments, read=Path.read_text, **options):
        if path.name == "m.json":
            raise PermissionError(13, "Permission denied", str(path))
        return read(path, *arguments, **options)

    given = {"stands": "x|20", "mapping": tmp_path / "m.json"}
    with monkeypatch.context() as closed, pytest.raises(InputError, match="that you may read"):
        closed.setattr(Path, "read_text", denied)
        run(tmp_path / "unreadable", CHECK, given)
    assert run(tmp_path / "readable", CHECK, given)[0]["checked_dbh"] == 20
