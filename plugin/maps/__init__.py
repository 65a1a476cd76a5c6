"""Draws what the worker has planned: the project, its layouts and the PDF. PyQGIS only."""
