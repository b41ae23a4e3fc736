"""What keeps a published aggregate from pointing at a person."""

FEWEST_PATIENTS = 11
