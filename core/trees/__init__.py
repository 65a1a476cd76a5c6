"""Tree lists: linking remeasurements, heights, competition and diameter distributions."""
