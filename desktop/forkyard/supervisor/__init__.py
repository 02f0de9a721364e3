"""The process that starts what is due and notices what died. Start at services.py."""
