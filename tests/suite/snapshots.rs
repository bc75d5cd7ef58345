//! A snapshot tells whether an array has changed.

use rustnufft::__bindings::Snapshot;
use rustnufft::Result;

#[test]
fn every_change_is_seen() -> Result<()> {
    let device = &crate::support::device();
    let mut snapshot = Snapshot::default();
    for len in [1, 255, 4096, 4097, 9000] {
        let numbers: Vec<f32> = (0..len).map(|index| index as f32).collect();
        assert!(!snapshot.matches(device, &device.upload(&numbers)?)?);
        snapshot.take(device, &device.upload(&numbers)?)?;
        assert!(snapshot.matches(device, &device.upload(&numbers)?)?);
        for index in [0, len / 2, len - 1] {
            let mut changed = numbers.clone();
            changed[index] = changed[index].next_up();
            assert!(!snapshot.matches(device, &device.upload(&changed)?)?, "{index} of {len}");
        }
    }
    Ok(())
}
