"""Mirroring runs to Weights & Biases: what goes out, streaming, uploading and the workspace."""
