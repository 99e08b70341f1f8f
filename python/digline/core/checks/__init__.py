"""The built-in checks. A module holds a family, and imports its libraries on first use."""
