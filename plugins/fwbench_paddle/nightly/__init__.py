"""The nine training workloads. Each module's `task` makes one, inside the target.

Losses and optimisers are the published ones. Learning rates are those of an early warm-up, since
the full ones would make the loss on one fixed batch jump about.
"""
