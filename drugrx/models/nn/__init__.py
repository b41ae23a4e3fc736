"""Layers, sparse products and lessons that the torch models share."""
