"""Outputs appear whole or not at all: each is drafted beside its place and moved there last."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from ..errors import InputError, listing

DRAFT_PREFIX = ".silvasite-"
TABLE_DRIVERS = {".gpkg": "GPKG", ".csv": "CSV", ".geojson": "GeoJSON", ".parquet": "Parquet"}


def split_layer(path: Path) -> tuple[Path, str | None]:
    """Split QGIS's `file.gpkg|layername=stands` into the file and the layer."""
    file, _, layer = str(path).partition("|layername=")
    return Path(file), layer or None


class Outputs:
    """The files of one run. Leaving the `with` block without an error publishes them all."""

    def __init__(self, inputs: list[Path] | None = None, mark: str = "") -> None:
        self._inputs = inputs or []
        self._prefix = DRAFT_PREFIX + mark
        self._reserved: set[Path] = set()
        self._drafts: dict[Path, Path] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Outputs:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._cleanup:
            if error_type is None:
                # A GeoPackage may be locked, so it goes first, while all else is still undone.
                for file in sorted(self._drafts, key=lambda file: not _is_package(file)):
                    _publish(self._drafts[file], file)

    def reserve(self, path: Path, kind: str) -> None:
        """Refuse, before any work is done, an output that could not be written."""
        file, _ = split_layer(path)
        if path.resolve() in self._reserved:
            raise InputError("{file} is named for two outputs. Give each its own.", file=path)
        self._reserved.add(path.resolve())
        if file.exists() and file.is_dir() != (kind == "folder_out"):
            raise InputError(
                "{file} cannot be the output: a folder stands where a file should go, or the "
                "reverse. Choose another name.",
                file=file,
            )
        if kind == "table_out" and file.suffix.lower() not in TABLE_DRIVERS:
            raise InputError(
                "{file}: tables are written as {formats}. Other formats cut field names or lose "
                "types; use a GeoPackage (.gpkg).",
                file=file,
                formats=listing(TABLE_DRIVERS),
            )
        self._protect_inputs(path)
        self._scratch(file.resolve())

    def draft(self, path: Path) -> Path:
        """Return where to write the file that will become `path`.

        The draft of an existing GeoPackage starts as a copy, so that its other layers survive.
        """
        self._protect_inputs(path)
        file = split_layer(path)[0].resolve()
        if file not in self._drafts:
            self._drafts[file] = self._scratch(file) / file.name
            if _is_package(file):
                _copy_database(file, self._drafts[file])
        return self._drafts[file]

    def _scratch(self, file: Path) -> Path:
        # On the output's own drive, a draft is published by a rename.
        nearest = next(folder for folder in file.parents if folder.exists())
        folder = Path(tempfile.mkdtemp(prefix=self._prefix, dir=nearest))
        self._cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def _protect_inputs(self, path: Path) -> None:
        file, layer = split_layer(path)
        for source_file, source_layer in map(split_layer, self._inputs):
            another_layer = layer and source_layer and layer.lower() != source_layer.lower()
            if file.is_file() and file.samefile(source_file) and not another_layer:
                raise InputError(
                    "{file} is an input, and inputs are never changed. Choose another output.",
                    file=file,
                )


def _is_package(file: Path) -> bool:
    return file.suffix.lower() == ".gpkg" and file.is_file() and file.stat().st_size > 0


def _publish(draft: Path, file: Path) -> None:
    if _is_package(file):
        # One SQLite transaction: swapping the file would corrupt it while QGIS has it open.
        _copy_database(draft, file)
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(file)


def _copy_database(source: Path, target: Path) -> None:
    def give_up_if_locked(status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise sqlite3.OperationalError("database is locked")

    try:
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new, progress=give_up_if_locked)
    except sqlite3.Error as error:
        raise InputError(
            "The GeoPackage {file} cannot be updated: {cause}. Save or stop any edits to it, or "
            "choose another output.",
            file=target.name,
            cause=error,
        ) from error
