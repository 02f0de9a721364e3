"""What Windows does differently: command lines, paths, Job Objects. Start at commands.py."""
