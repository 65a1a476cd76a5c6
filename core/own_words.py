"""Words of ours that fields and saved models hold. They are stored in English, shown translated."""

from __future__ import annotations

from .language import tr

# The forest types and categories that are not named after species.
TYPE_WORDS = (
    *("All stands", "Other pure conifers", "Other pure broadleaves", "Other pure stands"),
    *(
        "Other stands",
        "all stands",
        "pure",
        "conifer-mixed",
        "broadleaf-mixed",
        "conifer-broadleaf",
    ),
)
# What `risk_drivers` calls each topic of predictors.
DRIVER_WORDS = {
    "size": "tree size",
    "species": "species",
    "crowding": "competition and stocking",
    "vigour": "tree vigour",
    "climate": "climate",
    "terrain": "terrain",
    "soil": "soil",
    "other": "other conditions",
    "none": "nothing stands out",
}


def shown_type(name: str) -> str:
    """Return a forest type or category as people read it. Users' own names stay as they are."""
    return tr(name) if name in TYPE_WORDS else name


def shown_drivers(drivers: str) -> str:
    """Return a value of `risk_drivers` as people read it."""
    first, _, second = drivers.partition("; ")
    return tr("{first}; {second}", first=tr(first), second=tr(second)) if second else tr(first)
