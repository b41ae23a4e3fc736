"""The tables and figure of the prescription paper."""
