"""The `.silva` file: a zip of `model.json` and NumPy arrays. Opening one runs no code."""

from __future__ import annotations

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from ..errors import InputError
from ..glossary import version

FORMAT_VERSION = 1
LARGEST_BYTES = 500_000_000  # unpacked; a forest fitted to a million trees takes a tenth of this


class Record(msgspec.Struct, frozen=True, tag=True, dict=True, eq=False):
    """Anything that is stored in a model file.

    The class name and its field names are the file format. Fields may hold plain values, bytes,
    numeric arrays, other records, and lists, tuples, dicts and unions of records.
    """


R = TypeVar("R", bound=Record)


class _Envelope(msgspec.Struct):
    format_version: int
    written_by: str = ""
    model: msgspec.Raw = msgspec.Raw(b"{}")


def save_model(model: Record, path: Path) -> None:
    """Write `model`. The same model always gives the same bytes."""
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, data: bytes) -> str:
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)
            return name

        def store(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            buffer = io.BytesIO()
            np.save(buffer, value, allow_pickle=False)
            return add(f"arrays/{len(archive.filelist)}.npy", buffer.getvalue())

        body = msgspec.Raw(msgspec.json.encode(model, enc_hook=store))
        envelope = _Envelope(FORMAT_VERSION, f"Silvasite {version()}", body)
        add("model.json", msgspec.json.encode(envelope))


def load_model(path: Path, kind: type[R]) -> R:
    """Read a model of the given kind, checking every field's type."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
                raise InputError(
                    "{file} unpacks to more than {limit} MB, which no Silvasite model does.",
                    file=path.name,
                    limit=LARGEST_BYTES // 1_000_000,
                )
            envelope = msgspec.json.decode(archive.read("model.json"), type=_Envelope)
            _check(envelope, path, kind)

            def restore(_: type, name: str) -> Any:
                return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)

            return msgspec.json.decode(envelope.model, type=kind, dec_hook=restore)
    except (
        zipfile.BadZipFile,
        zlib.error,
        msgspec.MsgspecError,
        EOFError,
        KeyError,
        MemoryError,
        OSError,
        RuntimeError,
        ValueError,
    ) as error:
        raise InputError(
            "{file} is damaged or is not a Silvasite model ({cause}). Restore it or fit it again.",
            file=path.name,
            cause=error,
        ) from error


class _Kind(msgspec.Struct):
    type: str


def _check(envelope: _Envelope, path: Path, kind: type[Record]) -> None:
    if envelope.format_version > FORMAT_VERSION:
        raise InputError(
            "{file} was written by {writer} in a newer format. Upgrade Silvasite to open it.",
            file=path.name,
            writer=envelope.written_by,
        )
    found = msgspec.json.decode(envelope.model, type=_Kind).type
    if found != kind.__name__:
        raise InputError(
            "{file} holds a {found}, but a {wanted} is needed here. Choose another file.",
            file=path.name,
            found=found,
            wanted=kind.__name__,
        )
