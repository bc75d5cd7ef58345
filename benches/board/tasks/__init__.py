"""The rows of the task board."""
