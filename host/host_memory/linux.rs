//! The memory that Linux would let this process touch.

use std::fs;
use std::path::Path;

use procfs::process::Process;
use procfs::{Current, Meminfo};

/// For each version of control groups: the file system, the limit's file, and the line of `memory.stat`
/// that counts what cannot be reclaimed.
const VERSIONS: [[&str; 3]; 2] =
    [["cgroup2", "memory.max", "anon "], ["cgroup", "memory.limit_in_bytes", "total_rss "]];

/// `None` if the system does not tell.
pub fn counted() -> Option<u64> {
    let system = Meminfo::current().ok().and_then(|info| Some(info.mem_available? + info.swap_free));
    system.into_iter().chain(left_by_groups()).min()
}

fn left_by_groups() -> Option<u64> {
    let process = Process::myself().ok()?;
    let (groups, mounts) = (process.cgroups().ok()?, process.mountinfo().ok()?);
    let in_mount = |mount: &procfs::process::MountInfo| {
        let version = VERSIONS.iter().find(|[name, ..]| *name == mount.fs_type)?;
        let is_ours = |group: &&procfs::ProcessCGroup| match version[0] {
            "cgroup2" => group.hierarchy == 0,
            _ => group.controllers.iter().any(|name| name == "memory"),
        };
        let group = Path::new(&groups.0.iter().find(is_ours)?.pathname);
        left_under(&mount.mount_point, group.strip_prefix(&mount.root).ok()?, version)
    };
    mounts.iter().filter_map(in_mount).min()
}

/// The least that a group or any group above it has left.
fn left_under(mount: &Path, group: &Path, [_, limit, used]: &[&str; 3]) -> Option<u64> {
    let left = |group: &Path| {
        let number = |file: &str, label: &str| -> Option<u64> {
            let text = fs::read_to_string(mount.join(group).join(file)).ok()?;
            text.lines().find_map(|line| line.strip_prefix(label))?.parse().ok()
        };
        Some(number(limit, "")?.saturating_sub(number("memory.stat", used).unwrap_or(0)))
    };
    group.ancestors().filter_map(left).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_above_the_own_group_counts_in_both_versions() {
        let mount = std::env::temp_dir().join(format!("rustnufft-groups-{}", std::process::id()));
        let unlimited = ["max", "9223372036854771712"];
        for (version @ [_, limit, used], unlimited) in VERSIONS.iter().zip(unlimited) {
            fs::create_dir_all(mount.join("slurm/job/step")).unwrap();
            for (group, bytes) in [("slurm", "9000"), ("slurm/job", "1000"), ("slurm/job/step", unlimited)] {
                fs::write(mount.join(group).join(limit), format!("{bytes}\n")).unwrap();
                fs::write(mount.join(group).join("memory.stat"), format!("file 7\n{used}300\n")).unwrap();
            }
            assert_eq!(left_under(&mount, Path::new("slurm/job/step"), version), Some(700));
            assert_eq!(left_under(&mount, Path::new("other"), version), None);
            fs::remove_dir_all(&mount).unwrap();
        }
    }
}
