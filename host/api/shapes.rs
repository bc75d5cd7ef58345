//! Checks the axes of arrays that have some. A transposed array has the right length, so nothing else would notice.

use super::view::Origin;
use crate::error::Result;
use crate::spec::Request;

/// How an array must end. Leading axes are the batch.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "ndarray"), expect(dead_code))]
pub(crate) enum Axes<'a> {
    /// The modes' axes, of which the last may be halved.
    Modes(&'a [usize], bool),
    /// Any that have so many elements together, such as spokes and their readout.
    Points(usize),
}

impl<'a> Axes<'a> {
    /// The axes of the modes, whose `shape` is as the user gave it, and those of the values.
    pub fn of(shape: &'a [usize], request: &Request) -> [Self; 2] {
        [Self::Modes(shape, request.half_spectrum), Self::Points(request.points)]
    }

    #[cfg(not(feature = "ndarray"))]
    pub fn check(self, _: &'static str, _: Origin) -> Result<()> {
        Ok(())
    }

    /// Checks that an array ends in these axes. An array of one axis counts as a slice, and passes.
    #[cfg(feature = "ndarray")]
    pub fn check(self, name: &'static str, origin: Origin) -> Result<()> {
        let Origin::Shaped(shape @ [_, _, ..]) = origin else { return Ok(()) };
        if self.batch_of(shape).is_some() {
            return Ok(());
        }
        let remedy = format!("{name} must end in the axes {:?}, after any of a batch", self.lengths());
        Err(crate::Error::invalid("shape", shape, remedy))
    }

    #[cfg(feature = "ndarray")]
    pub fn lengths(self) -> Vec<usize> {
        match self {
            Self::Modes([outer @ .., last], true) => [outer, &[last / 2 + 1]].concat(),
            Self::Modes(modes, _) => modes.to_vec(),
            Self::Points(points) => vec![points],
        }
    }

    /// The axes before these, if the shape ends in them.
    #[cfg(feature = "ndarray")]
    pub fn batch_of(self, shape: &[usize]) -> Option<&[usize]> {
        let Self::Points(points) = self else { return shape.strip_suffix(&*self.lengths()) };
        let first = (0..shape.len()).rfind(|&first| shape[first..].iter().product::<usize>() == points)?;
        Some(&shape[..first])
    }
}

pub(crate) fn check_both(arrays: [(&'static str, Origin); 2], axes: [Axes; 2]) -> Result<()> {
    arrays.into_iter().zip(axes).try_for_each(|((name, origin), axes)| axes.check(name, origin))
}
