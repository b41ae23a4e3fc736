"""What the recommenders over visits share."""
