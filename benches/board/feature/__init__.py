"""The rows of the feature board, and the interfaces through which they are called."""
