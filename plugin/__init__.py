"""The QGIS side: entry point, menu, the worker's environment and process, layouts."""
