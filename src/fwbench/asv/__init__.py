"""Tracks commits with asv: its plugin, the benchmarks' base class, and `fwbench asv init`."""
