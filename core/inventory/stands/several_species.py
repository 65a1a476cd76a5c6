"""Cells that name several species without shares: `杉木、马尾松`, `Pinus nigra + Quercus ilex`."""

from __future__ import annotations

import re
import unicodedata

from ...methods.stands import WHOLES
from ...options.field_names import is_chinese
from ...options.parameters import OFF
from ..chinese_species import by_name
from ..species import OwnSpecies, identify, is_listed, is_own
from .formulas import MAX_LENGTH, Parts, parse_formula

_OUTSIDE_BRACKETS = r"(?![^()]*\))"
_SURE = re.compile(rf" ?(?:[+、]|(?<=[一-鿿]) ?[,;/] ?(?=[一-鿿])) ?{_OUTSIDE_BRACKETS}")
# These also stand within one name, as in "oak, red" and "Douglas-fir".
_DOUBTFUL = re.compile(
    r" ?[,;/&] ?| (?:and|y|и) |(?<=[^\W\d])-(?=[^\W\d])|(?<=[一-鿿])[ 和与及·](?=[一-鿿])"
)


def leading_parts(text: str, own_species: OwnSpecies) -> Parts:
    """Return the species in a field of leading species, with their tenths."""
    parts = None if is_own(text, own_species) else parse_formula(text)
    total = sum(amount for _, amount in parts or [])
    if not (parts and len(parts) > 1 and total in (10, 100)):
        parts = [(name, 1.0) for name in named_species(text, own_species) or [text]]
        total = len(parts)
    return [(name, amount * WHOLES["tenths"] / total) for name, amount in parts]


def named_species(text: str, own_species: OwnSpecies) -> list[str]:
    """Return the species that a text lists, or none if it is one name."""
    if len(text) > MAX_LENGTH or is_own(text, own_species):
        return []
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    names = list(filter(None, _SURE.split(text)))
    if len(names) < 2 and "(" not in text and not by_name(text):
        names = list(filter(None, _DOUBTFUL.split(text)))
        if len(names) > 1 and not _are_species(names, own_species):
            return []
    # A code or a Latin name beside a name is the same species again.
    kinds = {(name.isdigit(), is_chinese([name])) for name in names}
    return names if len(names) > 1 and len(kinds) == 1 else []


def _are_species(names: list[str], own_species: OwnSpecies) -> bool:
    if all(name.isdigit() and len(name) > 2 for name in names):
        return True
    # In "Pinus sylvestris / Scots pine" and "PL/pine", only one starts with a genus.
    genera = identify([name.split()[0] for name in names], own_species, OFF)
    alike = is_chinese(names) or len({is_listed(*genus) for genus in genera}) == 1
    return alike and all(is_listed(*found) for found in identify(names, own_species))
