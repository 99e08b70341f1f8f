"""What each command does, apart from parsing its flags and printing its result."""
