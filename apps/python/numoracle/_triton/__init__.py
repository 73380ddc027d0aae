"""Triton kernels as subjects of a campaign. Only the worker imports this package."""
