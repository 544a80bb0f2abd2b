"""Reads an MXNet checkpoint or Gluon export in the host, without MXNet."""
