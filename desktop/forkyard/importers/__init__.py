"""Brings other tools' runs into the ledger, one package for each tool. Start at ostraka/."""
