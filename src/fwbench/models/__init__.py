"""Users' own models and inputs."""
