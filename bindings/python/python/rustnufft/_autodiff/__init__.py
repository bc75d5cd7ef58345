"""The derivatives of the two kinds of native call, a linear one and a solve, and each framework's rules for them."""
