"""From what a user types to checked jobs."""
