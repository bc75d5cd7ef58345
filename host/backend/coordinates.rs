//! The user's points, as the stages take them.

use super::Source;

/// Point `j` has the coordinate `data[first + j * stride]` on this axis.
#[derive(Clone, Copy, Debug)]
pub struct Axis<'a, C> {
    pub data: Source<'a, C>,
    pub first: usize,
    pub stride: usize,
}

impl<C> Axis<'_, C> {
    /// Whether the two are interleaved in one array, in this order.
    pub fn is_followed_by(&self, next: &Self) -> bool {
        let is_same_array = match (&self.data, &next.data) {
            (Source::Host(own), Source::Host(other)) => std::ptr::eq(*own, *other),
            (Source::Gpu(own), Source::Gpu(other)) => own == other,
            _ => false,
        };
        is_same_array && (self.first + 1, self.stride) == (next.first, next.stride)
    }
}

#[derive(Clone, Debug)]
pub enum Axes<'a> {
    Single(Vec<Axis<'a, f32>>),
    Double(Vec<Axis<'a, f64>>),
    /// Each coordinate is followed by a low part, below its own rounding error.
    Extended(Vec<Axis<'a, f64>>),
}

#[derive(Clone, Debug)]
pub struct Coordinates<'a> {
    pub axes: Axes<'a>,
    /// Set `s` has the points `set_bounds[s]..set_bounds[s + 1]`. There is at least one set.
    pub set_bounds: Vec<usize>,
}

impl Coordinates<'_> {
    pub fn count(&self) -> usize {
        self.set_bounds[self.sets()]
    }

    pub fn sets(&self) -> usize {
        self.set_bounds.len() - 1
    }

    /// The same points with only these of their axes.
    pub fn along(&self, chosen: &[usize]) -> Self {
        fn pick<A: Copy>(axes: &[A], chosen: &[usize]) -> Vec<A> {
            chosen.iter().map(|&axis| axes[axis]).collect()
        }
        let axes = match &self.axes {
            Axes::Single(axes) => Axes::Single(pick(axes, chosen)),
            Axes::Double(axes) => Axes::Double(pick(axes, chosen)),
            Axes::Extended(axes) => Axes::Extended(pick(axes, chosen)),
        };
        Self { axes, set_bounds: self.set_bounds.clone() }
    }
}
