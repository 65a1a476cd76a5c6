"""Starts the worker: `python -I launcher.py`.

It loads the plugin's folder, whatever its name, as the package `silvasite`. The worker's
environment thus holds only libraries, and the plugin and its core cannot drift apart.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    spec = importlib.machinery.ModuleSpec("silvasite", None, is_package=True)
    spec.submodule_search_locations = [str(Path(__file__).resolve().parents[1])]
    sys.modules["silvasite"] = importlib.util.module_from_spec(spec)
    sys.exit(importlib.import_module("silvasite.core.worker").main())
