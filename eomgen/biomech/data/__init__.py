"""A trial's measurements: signals, force plates, gait events and cycles, and body segments."""
