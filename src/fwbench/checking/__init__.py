"""`fwbench check`: outputs without timing, and where they first go wrong."""
