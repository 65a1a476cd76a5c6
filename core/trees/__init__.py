"""Tree lists: linking remeasurements, heights, competition and leaks."""
