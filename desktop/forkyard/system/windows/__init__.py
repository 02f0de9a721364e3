"""What Windows needs done differently: command lines, paths and Job Objects."""
