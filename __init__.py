"""Silvasite: site quality and mortality risk of forest stands.

This folder is both the QGIS plugin and the Python package, so it imports nothing until asked.
"""


def classFactory(iface: object) -> object:  # noqa: N802
    """Return the plugin; QGIS calls this."""
    from .plugin.main import SilvasitePlugin

    return SilvasitePlugin(iface)
