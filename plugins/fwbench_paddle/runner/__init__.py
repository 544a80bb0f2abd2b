"""The half of the `paddle` backend that runs inside the target."""
