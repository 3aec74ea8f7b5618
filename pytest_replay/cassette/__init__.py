"""Event types, the cassette file and redaction."""
