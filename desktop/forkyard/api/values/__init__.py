"""The core's plain values and pure functions that clients share. None reads or writes."""
