"""Turns a PyTorch function into a reference. Only this subpackage needs PyTorch.

`recorder` runs the function and keeps a `tape` of its operators. `translate` hands each step of the
tape to its rule in `operators`, which builds `terms` of the reference language, and `text` prints
those. `session` joins the stages, and remembers the text of each tape that it has seen.
"""
