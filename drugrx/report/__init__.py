"""Tables, figures and one page, made from the run store."""
