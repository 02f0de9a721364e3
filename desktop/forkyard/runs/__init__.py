"""A task from prompt to outcome: pipeline, gate, queue, worker and merge.

Start at worker/pipeline.py.
"""
