"""Folds, measures, thresholds and statistics."""
