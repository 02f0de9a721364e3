"""GitHub, GitLab and Gitea behind one interface. Start at interface.py, then finding.py."""
