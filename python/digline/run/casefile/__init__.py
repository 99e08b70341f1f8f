"""Cases kept in a file: JSON, JSON Lines, or a spreadsheet saved as text."""
