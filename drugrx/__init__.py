"""Experiments in predicting which drugs ICU patients are given."""
