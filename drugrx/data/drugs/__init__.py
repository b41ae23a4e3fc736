"""Drugs' names, interactions and molecules."""
