//! How many cores the process may use, and how its threads escape a binding that OpenMP has set.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::limits::MAX_THREADS;

/// How many threads to use where the program does not say.
pub fn wanted() -> usize {
    static WANTED: AtomicUsize = AtomicUsize::new(0);
    // OpenMP's variable lists a count for each level of nesting.
    let asked = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&n| n > 0);
    remembered(&WANTED, || asked("RAYON_NUM_THREADS").or(asked("OMP_NUM_THREADS")).unwrap_or_else(available))
}

pub fn available() -> usize {
    static AVAILABLE: AtomicUsize = AtomicUsize::new(0);
    remembered(&AVAILABLE, || on_all(|| std::thread::available_parallelism().map_or(1, usize::from)))
}

/// Finds a count once and keeps it. This takes no lock, which a fork could leave held.
fn remembered(count: &AtomicUsize, find: impl FnOnce() -> usize) -> usize {
    if count.load(Ordering::Relaxed) == 0 {
        count.store(find().min(MAX_THREADS), Ordering::Relaxed);
    }
    count.load(Ordering::Relaxed)
}

/// Runs `work` free of the one core that OpenMP may have bound this thread to, so that the threads that it starts are
/// free too.
pub fn on_all<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_os = "linux")]
    let _bound = openmp::Unbound::enter();
    work()
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod openmp {
    use std::ffi::{CStr, CString, c_int, c_void};
    use std::mem::{transmute, zeroed};

    use libc::cpu_set_t;

    /// The variables under which an OpenMP runtime binds its threads to cores.
    const BINDING: [&str; 4] = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"];
    const RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

    /// While this lives, the thread may run on the cores of all OpenMP's places. It holds the thread's own affinity, to
    /// restore.
    pub struct Unbound(cpu_set_t);

    impl Unbound {
        pub fn enter() -> Option<Self> {
            BINDING.iter().find_map(std::env::var_os)?;
            let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
            let mut files: Vec<_> = maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
            files.dedup();
            // A wheel's private copy of a runtime has a name of its own and hidden symbols, so runtimes are found by
            // their files.
            files.retain(|path| RUNTIMES.iter().any(|name| path.contains(&format!("/{name}"))));
            let cores: Vec<_> = files.into_iter().filter_map(places).flatten().collect();
            // SAFETY: each `cpu_set_t` is passed with its own size, and each core is below `CPU_SETSIZE`.
            unsafe {
                let mut own: cpu_set_t = zeroed();
                (libc::sched_getaffinity(0, size_of_val(&own), &mut own) == 0).then_some(())?;
                let mut all = own;
                for core in cores.into_iter().filter(|&core| core < libc::CPU_SETSIZE) {
                    libc::CPU_SET(core as usize, &mut all);
                }
                (libc::sched_setaffinity(0, size_of_val(&all), &all) == 0).then(|| Self(own))
            }
        }
    }

    impl Drop for Unbound {
        fn drop(&mut self) {
            // SAFETY: the `cpu_set_t` is passed with its own size.
            unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
        }
    }

    /// The cores of all the places of the OpenMP runtime at `path`, which is already loaded.
    fn places(path: &str) -> Option<Vec<c_int>> {
        let path = CString::new(path).ok()?;
        // SAFETY: `RTLD_NOLOAD` runs no new code, and the handle keeps the library loaded. The signatures are OpenMP
        // 4.5's.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let find = |name: &CStr| {
                (!library.is_null())
                    .then(|| libc::dlsym(library, name.as_ptr()))
                    .filter(|found| !found.is_null())
            };
            let count = transmute::<*mut c_void, extern "C" fn() -> c_int>(find(c"omp_get_num_places")?);
            let size =
                transmute::<*mut c_void, extern "C" fn(c_int) -> c_int>(find(c"omp_get_place_num_procs")?);
            let list =
                transmute::<*mut c_void, extern "C" fn(c_int, *mut c_int)>(find(c"omp_get_place_proc_ids")?);
            let of_place = |place| {
                let mut cores = vec![0; size(place).max(0) as usize];
                list(place, cores.as_mut_ptr());
                cores
            };
            Some((0..count()).flat_map(of_place).collect())
        }
    }
}
