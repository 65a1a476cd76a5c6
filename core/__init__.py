"""All science, files, reports and the command line. Nothing here imports QGIS or Qt."""
