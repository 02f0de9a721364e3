"""The merge queue: stacks runs, checks them together and moves the target. Start at driver.py."""
