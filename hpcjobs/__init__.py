"""Packing, submitting, resuming and watching jobs."""
