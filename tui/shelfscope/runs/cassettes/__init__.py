"""VCR cassettes: the HTTP traffic that tests in Python and Ruby record."""
