"""The Checks and Review tabs, and the log view. Start at gate_tab.py."""
