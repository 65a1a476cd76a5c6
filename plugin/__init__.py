"""The QGIS side: entry point, settings, the worker's environment and process, layouts."""
