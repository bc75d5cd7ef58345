"""The job board: what a user waits for, from their arrays to a new result."""
