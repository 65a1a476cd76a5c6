"""Runs a job on a layer of any size, a spatial partition at a time, in bounded memory."""
