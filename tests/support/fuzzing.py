"""Inputs for property tests of parsers."""

from hypothesis import strategies as st


def made_of(*pieces, most=12):
    """Texts of a grammar's own pieces, which reach further into a parser than random letters."""
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)
