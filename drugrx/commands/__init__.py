"""The `drugrx` commands. Each imports what is heavy only when it is called."""
