"""An application behind a URL as the system under test."""
