"""Podman: the image, the containers and their command channel."""
