"""Cohorts from PhysioNet's MIMIC-III and MIMIC-IV folders."""
