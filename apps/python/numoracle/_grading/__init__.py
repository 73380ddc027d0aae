"""`numoracle grade`, which judges a solution in KernelBench's format against its problem.

The solution runs in a process of its own (`solution`), which never holds the right answer and
cannot reach the judge (`grader`).
"""
