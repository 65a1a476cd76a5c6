"""Climate, terrain and other rasters, summarised over stands and plots."""
