"""The small published data sets, and their downloads."""
