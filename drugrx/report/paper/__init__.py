"""The tables and figures of the drug administration paper."""
