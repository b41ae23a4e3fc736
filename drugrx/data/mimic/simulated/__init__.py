"""Write a simulated cohort as the raw folder of a MIMIC release."""
