"""A report as LaTeX, Markdown, CSV and HTML."""
