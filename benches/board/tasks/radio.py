"""A dirty image and a prediction from it, in `f32` at 1e-4. Each sets itself up afresh, as ducc0 must."""

from typing import Any, NamedTuple

import numpy as np

from machine import Array
from tasks.row import Place, Row, Run, noise

TOLERANCE, SPEED_OF_LIGHT = 1e-4, 299_792_458.0


def tracks(rows: int, channels: int, pixel: float) -> tuple[Array, Array]:
    """Metres and hertz of a flat array of 64 dishes with a dense core, for eight hours, at three pixels a fringe."""
    dishes = np.random.default_rng(0).normal(size=(64, 2)) * np.where(np.arange(64) < 44, 0.2, 1)[:, None]
    east, north = (dishes[:, None] - dishes)[np.triu_indices(64, 1)].T
    hour = np.linspace(-1.05, 1.05, -(-rows // len(east)))[:, None]
    latitude, declination = -0.54, -0.8
    x, z = -np.sin(latitude) * north, np.cos(latitude) * north
    u, outward = np.sin(hour) * x + np.cos(hour) * east, np.cos(hour) * x - np.sin(hour) * east
    v = np.cos(declination) * z - np.sin(declination) * outward
    w = np.cos(declination) * outward + np.sin(declination) * z
    uvw = np.stack([u, v, w], -1).reshape(-1, 3)[:rows]
    return uvw / (3 * pixel * np.hypot(east, north).max()), np.linspace(0.8, 1, channels) * SPEED_OF_LIGHT


class Facet(NamedTuple):
    side: int
    pixel: float
    rows: int
    channels: int
    degrees: float

    def given(self, place: Place) -> tuple[Array, Array, Array, Array]:
        uvw, hertz = tracks(self.rows // place.shrink, self.channels, self.pixel)
        return uvw, hertz, noise(len(uvw), len(hertz)), np.sin(np.radians(self.degrees)) * np.array([0.6, 0.8])

    def ours(self, place: Place) -> Run:
        import rustnufft

        uvw, hertz, vis, center = self.given(place)
        given: Any = {"frequencies": hertz, "center": center, "dtype": vis.dtype, "device": place.device}

        def field() -> Any:
            return rustnufft.WideField(uvw, self.side, self.pixel, TOLERANCE, **given)

        def run() -> Array:
            dirty = field().type1(vis)
            return field().type2(dirty)

        return run

    def peer(self, place: Place) -> Run:
        from ducc0.wgridder import dirty2vis, vis2dirty

        uvw, hertz, vis, center = self.given(place)
        given = {"uvw": uvw, "freq": hertz, "pixsize_x": self.pixel, "pixsize_y": self.pixel, "epsilon": TOLERANCE}
        given |= {"center_x": center[0], "center_y": center[1], "nthreads": place.threads}
        given |= {"do_wgridding": True, "flip_w": True, "divide_by_n": False}
        return lambda: dirty2vis(dirty=vis2dirty(vis=vis, npix_x=self.side, npix_y=self.side, **given), **given)


FACETS = {
    "wide": Facet(2048, 1.2e-4, 12_500, 16, 0),
    "large": Facet(4096, 6e-5, 625_000, 16, 0),
    "off-centre": Facet(2048, 5e-6, 200_000, 1, 10),
    "channels": Facet(1024, 5e-5, 10_000, 512, 0),
    "small": Facet(256, 5e-6, 312_500, 16, 2),
}
ROWS = [
    Row(
        f"radio-{name}",
        f"{facet.side}² of {facet.pixel:.2g} rad at {facet.degrees}°, {facet.rows:,} rows × {facet.channels}",
        ("ducc0",),
        facet.ours,
        facet.peer,
    )
    for name, facet in FACETS.items()
]
