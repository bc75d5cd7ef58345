//! The memory that Linux would let this process touch.

use std::fs;
use std::path::Path;

use procfs::process::{LimitValue, Process};
use procfs::{Current, Meminfo};

/// What one version of control groups calls things.
struct Version {
    file_system: &'static str,
    limit_file: &'static str,
    /// The lines of `memory.stat` that count what the kernel cannot drop. Shared memory, which is where data
    /// loaders put their batches, is listed as a cache of files, but has no file to go back to.
    kept: &'static [&'static str],
}

const VERSIONS: [Version; 2] = [
    Version {
        file_system: "cgroup2",
        limit_file: "memory.max",
        kept: &["anon", "shmem", "slab_unreclaimable", "kernel_stack", "pagetables", "sock"],
    },
    Version {
        file_system: "cgroup",
        limit_file: "memory.limit_in_bytes",
        kept: &["total_rss", "total_shmem"],
    },
];

/// The bytes that are available, or `None` if the system does not tell.
pub fn counted() -> Option<u64> {
    let system = Meminfo::current().ok().and_then(|info| Some(info.mem_available? + info.swap_free));
    system.into_iter().chain(left_by_groups()).min()
}

/// The bytes that an allocation could have now, also under `ulimit -v` and `ulimit -d`.
pub fn allocatable() -> Option<u64> {
    let process = Process::myself().ok()?;
    let limits = process.limits().ok()?;
    let pages = process.statm().ok()?;
    let uses = [(limits.max_address_space, pages.size), (limits.max_data_size, pages.data)];
    let left = uses.into_iter().filter_map(|(limit, pages)| match limit.soft_limit {
        LimitValue::Value(bytes) => Some(bytes.saturating_sub(pages * procfs::page_size())),
        LimitValue::Unlimited => None,
    });
    left.chain(counted()).min()
}

fn left_by_groups() -> Option<u64> {
    let process = Process::myself().ok()?;
    let groups = process.cgroups().ok()?;
    let mounts = process.mountinfo().ok()?;
    let in_mount = |mount: &procfs::process::MountInfo| {
        let version = VERSIONS.iter().find(|version| version.file_system == mount.fs_type)?;
        let is_ours = |group: &&procfs::ProcessCGroup| match version.file_system {
            "cgroup2" => group.hierarchy == 0,
            _ => group.controllers.iter().any(|name| name == "memory"),
        };
        let group = Path::new(&groups.0.iter().find(is_ours)?.pathname);
        left_under(&mount.mount_point, group.strip_prefix(&mount.root).ok()?, version)
    };
    mounts.iter().filter_map(in_mount).min()
}

/// The least memory that a control group, or any group above it, has left.
fn left_under(mount: &Path, group: &Path, version: &Version) -> Option<u64> {
    let left = |group: &Path| {
        let read = |file: &str| fs::read_to_string(mount.join(group).join(file)).unwrap_or_default();
        let limit = read(version.limit_file).trim().parse::<u64>().ok()?;
        let counters = read("memory.stat");
        let kept = counters
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(name, _)| version.kept.contains(name));
        Some(kept.filter_map(|(_, bytes)| bytes.parse().ok()).fold(limit, u64::saturating_sub))
    };
    group.ancestors().filter_map(left).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_above_the_own_group_counts_less_what_cannot_be_reclaimed() {
        let mount = std::env::temp_dir().join(format!("rustnufft-groups-{}", std::process::id()));
        let examples = [
            ("max", "anon 300\nfile 650\nshmem 440\nshmem_thp 400\nslab_reclaimable 9\npagetables 10\n"),
            (
                "9223372036854771712",
                "rss 1\nshmem 2\ntotal_cache 650\ntotal_rss 300\ntotal_rss_huge 200\ntotal_shmem 450\n",
            ),
        ];
        for (version, (unlimited, counters)) in VERSIONS.iter().zip(examples) {
            fs::create_dir_all(mount.join("slurm/job/step")).unwrap();
            for (group, bytes) in [("slurm", "9000"), ("slurm/job", "1000"), ("slurm/job/step", unlimited)] {
                fs::write(mount.join(group).join(version.limit_file), format!("{bytes}\n")).unwrap();
                fs::write(mount.join(group).join("memory.stat"), counters).unwrap();
            }
            assert_eq!(left_under(&mount, Path::new("slurm/job/step"), version), Some(250));
            assert_eq!(left_under(&mount, Path::new("other"), version), None);
            fs::remove_dir_all(&mount).unwrap();
        }
    }
}
