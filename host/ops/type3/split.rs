//! Type 3 as a sum of blocks, each a group of sources with a group of targets.

use std::sync::Arc;

use num_complex::Complex;
use rustnufft_shared::formula::pieces::{Accumulate, Reorder};
use rustnufft_shared::formula::vector::Constant;

use super::direct::TermByTerm;
use super::gridded::Gridded;
use super::{Type3, Way};
use crate::backend::{Array, Executor, Sink, Source, UNUSED};
use crate::error::{Error, Result};
use crate::ops::coordinates::Packed;
use crate::ops::{Precise, chunks, elements};
use crate::spec::Request;
use crate::spec::type3::{BlockSpec, Layout, Tree};
use crate::{host_memory, interrupt};

/// With no memory limit, blocks are kept up to the largest of three sizes: these bytes, a multiple of what the points
/// take, and a multiple of the largest block. Setting a block up costs a CPU less than running it, and a GPU more.
const KEPT_BYTES_ON_CPU: usize = 128 << 20;
const KEPT_BYTES_ON_GPU: usize = 1 << 30;
const KEPT_PER_POINTS: usize = 8;
const KEPT_PER_LARGEST: usize = 2;

pub struct Split<T> {
    pub blocks: Arc<Blocks>,
    /// The plans of the first blocks. Each of the others is made for each use, so they share their memory.
    kept: Vec<Type3<T>>,
    /// A block's input and then its output.
    values: Array<Complex<T>>,
    /// The blocks' results, summed in `f64`: `[vector][place]`.
    sums: Array<[f64; 2]>,
}

/// The part of a split plan that its handles share.
pub struct Blocks {
    pub layout: Layout,
    pub counts: [usize; 2],
    pub bytes: usize,
    request: Request,
    ends: [Ordered; 2],
}

/// One end's points, in an order in which each group is a range of places.
struct Ordered {
    /// `[axis][place]`.
    coordinates: Array<f64>,
    /// The point in each place, and the place of each point.
    points: Array<u32>,
    places: Array<u32>,
}

impl Ordered {
    fn new<T>(exec: &Executor<T>, tree: Tree, dimensions: usize) -> Result<Self> {
        let len = tree.points.len();
        let mut points = host_memory::zeroed::<u32>(len)?;
        let mut places = host_memory::zeroed::<u32>(len)?;
        let mut coordinates = host_memory::zeroed::<f64>(dimensions * len)?;
        for (place, point) in tree.points.into_iter().enumerate() {
            (points[place], places[point[3] as usize]) = (point[3] as u32, place as u32);
            (0..dimensions).for_each(|axis| coordinates[axis * len + place] = point[axis]);
        }
        Ok(Self {
            coordinates: exec.queue.duplicate(Source::Host(&coordinates))?,
            points: exec.queue.duplicate(Source::Host(&points))?,
            places: exec.queue.duplicate(Source::Host(&places))?,
        })
    }
}

impl Blocks {
    fn plan<T: Precise>(&self, exec: &Executor<T>, block: &BlockSpec) -> Result<Type3<T>> {
        interrupt::check()?;
        let dimensions = self.request.modes.len();
        let counts = block.ranges.each_ref().map(|range| range.len());
        let mut coordinates = exec.queue.array(dimensions * (counts[0] + counts[1]))?;
        let mut rest = coordinates.sink();
        for (end, range) in self.ends.iter().zip(&block.ranges) {
            for axis in 0..dimensions {
                let (row, first);
                ((row, rest), first) = (rest.split_at(range.len()), axis * end.points.len());
                exec.queue
                    .copy(end.coordinates.source().part(first + range.start..first + range.end), row)?;
            }
        }
        let Some(spec) = &block.grids else {
            return TermByTerm::new(exec, &self.request, coordinates, counts).map(Type3::Direct);
        };
        let packed = [(0, counts[0]), (counts[0], counts[1])].map(|(first, points)| Packed {
            coordinates: coordinates.source().part(elements(&(first..first + points), dimensions)),
            points,
            bounds: Vec::new(),
            samples: Vec::new(),
        });
        let gridded = Gridded::new(exec, spec.clone(), &packed, counts.map(|count| vec![0, count]))?;
        Ok(Type3::Gridded(Box::new(gridded)))
    }

    /// How many of the blocks to keep within `room` bytes, and the memory that all the blocks then take.
    fn fitting(&self, room: usize) -> (usize, usize) {
        let blocks = &self.layout.blocks;
        let mut kept = blocks.iter().fold(0usize, |bytes, block| bytes.saturating_add(block.bytes));
        let mut count = blocks.len();
        let mut largest = 0;
        while count > 0 && kept.saturating_add(largest) > room {
            count -= 1;
            (kept, largest) =
                (kept.saturating_sub(blocks[count].bytes), largest.max(blocks[count].peak_bytes));
        }
        (count, self.layout.fixed_bytes.saturating_add(kept).saturating_add(largest))
    }
}

impl<T: Precise> Split<T> {
    pub fn new(exec: &Executor<T>, request: &Request, mut layout: Layout, trees: [Tree; 2]) -> Result<Self> {
        // Keeping a block saves the sorting of its points, so the blocks that save the most for each byte come first.
        let saving = |block: &BlockSpec| match block.grids {
            Some(_) => (block.ranges[0].len() + block.ranges[1].len()) as f64 / block.bytes as f64,
            None => 0.0,
        };
        layout.blocks.sort_by(|a, b| saving(b).total_cmp(&saving(a)));
        let largest = layout.blocks.iter().map(|block| block.peak_bytes).max().unwrap_or(0);
        exec.queue.ensure_available(layout.fixed_bytes.saturating_add(largest))?;
        let room = match request.memory_left(layout.fixed_bytes) {
            usize::MAX => {
                let least =
                    if exec.queue.ordinal().is_some() { KEPT_BYTES_ON_GPU } else { KEPT_BYTES_ON_CPU };
                let for_points = layout.fixed_bytes.saturating_mul(KEPT_PER_POINTS);
                least.max(for_points).max(largest.saturating_mul(KEPT_PER_LARGEST))
            }
            room => room,
        };
        let counts = trees.each_ref().map(|tree| tree.points.len());
        let [sources, targets] = trees;
        let ends = [
            Ordered::new(exec, sources, request.modes.len())?,
            Ordered::new(exec, targets, request.modes.len())?,
        ];
        let request = Request { max_batch: Some(layout.vectors_in_flight), ..request.clone() };
        let mut blocks = Blocks { layout, counts, bytes: 0, request, ends };
        let (mut count, mut bytes) = blocks.fitting(room);
        if let Err(Error::OutOfMemory { available, .. }) = exec.queue.ensure_available(bytes) {
            (count, bytes) = blocks.fitting(available / 2);
        }
        blocks.bytes = bytes;
        let kept = blocks.layout.blocks[..count].iter().map(|block| blocks.plan(exec, block));
        let kept = kept.collect::<Result<_>>()?;
        Self::with_workspace(exec, Arc::new(blocks), kept)
    }

    pub fn share(&self, exec: &Executor<T>) -> Result<Self> {
        let kept = self.kept.iter().map(|block| block.share(exec)).collect::<Result<_>>()?;
        Self::with_workspace(exec, self.blocks.clone(), kept)
    }

    fn with_workspace(exec: &Executor<T>, blocks: Arc<Blocks>, kept: Vec<Type3<T>>) -> Result<Self> {
        let vectors = blocks.layout.vectors_in_flight;
        let [sources, targets] = blocks.counts;
        let values = exec.queue.array(vectors * (sources + targets))?;
        Ok(Self { sums: exec.queue.array(vectors * sources.max(targets))?, values, blocks, kept })
    }

    /// How many blocks have their plans made anew in each call.
    pub fn passing_blocks(&self) -> usize {
        self.blocks.layout.blocks.len() - self.kept.len()
    }

    pub fn run(
        &mut self,
        exec: &Executor<T>,
        way: Way,
        (input, mut output): (Source<Complex<T>>, Sink<Complex<T>>),
        vectors: usize,
    ) -> Result<()> {
        let Self { blocks, kept, values, sums } = self;
        let [from, to] = way.order(blocks.ends.each_ref());
        let [inputs, outputs] = way.order(blocks.counts);
        for chunk in chunks(vectors, blocks.layout.vectors_in_flight) {
            let input = input.part(elements(&chunk, inputs)).pairs();
            let mut sums = sums.start_mut(chunk.len() * outputs);
            exec.map(sums.reborrow().cast::<f64>(), Constant::<f64>::new(0.0), UNUSED)?;
            for (index, block) in blocks.layout.blocks.iter().enumerate() {
                interrupt::check()?;
                let [read, written] = way.order(block.ranges.clone());
                let both = values.start_mut(chunk.len() * (read.len() + written.len()));
                let (mut given, mut found) = both.split_at(chunk.len() * read.len());
                let gathered = (given.reborrow().pairs(), read.len());
                exec.fill(gathered, Reorder::<T, T>::new(inputs), (input, from.points.source().part(read)))?;
                let arrays = (given.as_source().into(), found.reborrow());
                match kept.get_mut(index) {
                    Some(plan) => plan.run(exec, way, arrays, chunk.len()),
                    None => blocks.plan(exec, block)?.run(exec, way, arrays, chunk.len()),
                }?;
                for vector in 0..chunk.len() {
                    let places = sums.part(vector * outputs + written.start..vector * outputs + written.end);
                    let terms = found.as_source().part(elements(&(vector..vector + 1), written.len()));
                    exec.map(places.cast::<f64>(), Accumulate::<T>::new(true), terms.cast::<T>())?;
                }
            }
            let output = (output.part(elements(&chunk, outputs)).pairs(), outputs);
            exec.fill(output, Reorder::<f64, T>::new(outputs), (sums.as_source(), to.places.source()))?;
        }
        Ok(())
    }
}
