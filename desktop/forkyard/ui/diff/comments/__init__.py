"""Comments between the lines of a diff. Start at commenting.py."""
