"""Mutating and emulating Triton kernels. Most of these modules import PyTorch and Triton."""
