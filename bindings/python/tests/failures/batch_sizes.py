"""One point at the origin gives each vector's strength in every mode, at any size, batch and tolerance."""

import sys

import torch

from rustnufft.torch import type1

device = sys.argv[1]
singles = [(side, torch.complex64, 10.0**-digits) for side in range(60, 66) for digits in range(1, 7)]
doubles = [(32, torch.complex128, 10.0**-digits) for digits in range(1, 14)]
cases = singles + doubles if device == "cuda" else [singles[27], doubles[8]]

for side, dtype, tol in cases:
    for batch in [1, 15, 16, 17, 32, 33]:
        for strengths in [torch.ones(batch, 1), 1 + torch.arange(batch)[:, None]]:
            strengths = strengths.to(device, dtype)
            modes = type1(torch.zeros(1, 3, device=device), strengths, (side,) * 3, tol)
            error = (modes.flatten(1) / strengths - 1).abs().square().mean(1).sqrt().max().item()
            assert error <= tol, f"{side}^3 in {dtype}, batch {batch}: the error is {error:.2e}, over {tol:.0e}"
