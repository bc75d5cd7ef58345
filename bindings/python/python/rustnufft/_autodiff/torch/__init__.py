"""PyTorch's operators. Importing a module registers its own."""
