"""Reads models' names. A dearer or cheaper tier is named as in "gpt-5.4 (fast)"."""

import re

SCRIPTED = "scripted"  # What the scripted backend names by default. No model is asked or paid.
_TIERS = {"fast": "fast", "priority": "fast", "flex": "flex"}


def in_tier(model: str, tier: str | None) -> str:
    return f"{split_tier(model)[0]} ({_TIERS[tier]})" if tier in _TIERS else model


def split_tier(name: str) -> tuple[str, set[str]]:
    """The model, and the vendors' words for its tier."""
    found = re.fullmatch(r"(.*) \((fast|flex)\)", name)
    return (found[1], {k for k, v in _TIERS.items() if v == found[2]}) if found else (name, set())


def model_of_window(window: str) -> str | None:
    """The family of models that one of Claude's limits counts, as "opus" in seven_day_opus."""
    found = re.fullmatch(r"(?:five_hour|seven_day)_(fable|opus|sonnet|haiku)", window)
    return found[1] if found else None
