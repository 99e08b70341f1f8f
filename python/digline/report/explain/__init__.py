"""Everything that a result rests on, uncapped: tallies, then settings, then checks."""
