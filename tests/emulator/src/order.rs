//! The seeded orders in which blocks, warps and lanes take their turns.

pub struct Orders(pub u64);

impl Orders {
    /// `0..count` from a random start, forwards or backwards.
    pub fn next(&mut self, count: u32) -> impl Iterator<Item = u32> + use<> {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let backwards = self.0 >> 63 == 1;
        let start = (((self.0 >> 31 & 0xffff_ffff) * u64::from(count)) >> 32) as u32;
        (start..count).chain(0..start).map(move |turn| if backwards { count - 1 - turn } else { turn })
    }
}
