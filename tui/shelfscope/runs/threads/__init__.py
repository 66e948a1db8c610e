"""Groups the requests of a recording, a log or a trace into runs, by what each one continues."""
