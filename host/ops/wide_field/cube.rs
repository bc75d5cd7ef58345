//! W-gridding with all the planes in memory: one 3D gridding, and then each plane's FFT and screen.

use std::marker::PhantomData;

use num_complex::Complex;
use rustnufft_shared::formula::wide_field::{Lift, Project, Screen};

use super::Geometry;
use crate::backend::{
    Array, Axes, Axis, Batch, Coordinates, Executor, Factors, Fourier, Gridder, Sink, Source,
};
use crate::error::Result;
use crate::interrupt;
use crate::ops::{Precise, elements};
use crate::spec::wide_field::WideFieldSpec;
use crate::spec::{Spec, Storage};

/// It takes all the visibilities in the user's order, and the device sorts them.
pub struct Cube<T> {
    pub screens: Vec<Screen>,
    gridder: Box<dyn Gridder<T>>,
    fourier: Box<dyn Fourier<T>>,
    /// `[plane][cell]`.
    grids: Array<Complex<T>>,
    modes: Array<Complex<T>>,
}

impl<T: Precise> Cube<T> {
    const ONE_GRID: Batch<'static, T> = Batch { first: 0, weights: None, storage: Storage::Whole };

    pub fn new(
        exec: &Executor<T>,
        spec: &WideFieldSpec,
        cube: &Spec,
        geometry: &Geometry<T>,
    ) -> Result<Self> {
        let queue = &exec.queue;
        let points = cube.request.points;
        let mut located = queue.array::<[f64; 4]>(points)?;
        let inputs = (geometry.coordinates.source(), Source::<u32>::Host(&[]));
        exec.fill(
            (located.sink(), geometry.baselines.columns()),
            spec.locate(cube, geometry.baselines),
            inputs,
        )?;
        let axis = |&first: &usize| Axis { data: located.source().cast(), first, stride: 4 };
        let axes = Axes::Double([2, 0, 1][3 - cube.grid.len()..].iter().map(axis).collect());
        let gridder = exec.backend.gridder(cube, &Coordinates { axes, set_bounds: vec![0, points] })?;
        drop(located);
        Ok(Self {
            screens: spec.screens(cube).collect(),
            gridder,
            fourier: exec.backend.fourier(&spec.plane, Factors::Ones)?,
            grids: queue.array(cube.cells())?,
            modes: queue.array(spec.plane.request.modes_per_set())?,
        })
    }

    pub fn project(
        &mut self,
        exec: &Executor<T>,
        gains: Source<T>,
        values: Source<Complex<T>>,
        mut image: Sink<T>,
    ) -> Result<()> {
        let cells = self.grids.len() / self.screens.len();
        let mut grids =
            self.gridder.spread(values.into(), None, (self.grids.sink(), Storage::Whole))?.settle()?;
        self.screens.iter().enumerate().try_for_each(|(plane, &screen)| {
            interrupt::check()?;
            let grid = grids.part(elements(&(plane..plane + 1), cells));
            self.fourier.write_modes(grid.into(), Self::ONE_GRID, self.modes.sink().into())?;
            let project = Project::<T> { screen, adds: plane > 0, element: PhantomData };
            exec.fill((image.reborrow(), screen.sky[1].pixels), project, (self.modes.source().pairs(), gains))
        })
    }

    pub fn predict(
        &mut self,
        exec: &Executor<T>,
        gains: Source<T>,
        image: Source<T>,
        values: Sink<Complex<T>>,
    ) -> Result<()> {
        let cells = self.grids.len() / self.screens.len();
        for (plane, &screen) in self.screens.iter().enumerate() {
            interrupt::check()?;
            let lift = Lift::<T> { screen, element: PhantomData };
            exec.fill((self.modes.sink().pairs(), screen.sky[1].pixels), lift, (image, gains))?;
            let grid = self.grids.sink().into_part(elements(&(plane..plane + 1), cells));
            self.fourier.write_grids(self.modes.source().into(), Self::ONE_GRID, grid)?;
        }
        self.gridder.interpolate((self.grids.source(), Storage::Whole), None, values.into())
    }
}
