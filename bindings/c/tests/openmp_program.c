/* An OpenMP program, run with OMP_PROC_BIND=true. Its main thread is bound to one core, and the
   library's workers must not inherit that. */
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <finufft.h>

enum { POINTS = 200000, MODES = 1000 };

static double x[POINTS];
static double complex c[POINTS], f[MODES];

static int cores_of(int thread) {
    cpu_set_t cores;
    assert(sched_getaffinity(thread, sizeof cores, &cores) == 0);
    return CPU_COUNT(&cores);
}

static int is_worker(int thread) {
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", thread);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    int found = fgets(name, sizeof name, file) && strstr(name, "rustnufft-");
    fclose(file);
    return found;
}

int main(void) {
    int given = 0, workers = 0, own = cores_of(0);
    for (int place = 0; place < omp_get_num_places(); place++) given += omp_get_place_num_procs(place);
    assert(own == omp_get_place_num_procs(0));

    finufft_opts opts;
    finufft_default_opts(&opts);
    opts.nthreads = 2;
    for (int j = 0; j < POINTS; j++) x[j] = 3.0 * j / POINTS, c[j] = 1;
    finufft_plan plan;
    assert(finufft_makeplan(1, 1, (int64_t[3]){MODES}, 1, 1, 1e-9, &plan, &opts) == 0);
    assert(finufft_setpts(plan, POINTS, x, NULL, NULL, 0, NULL, NULL, NULL) == 0);
    assert(finufft_execute(plan, c, f) == 0);
    assert(cabs(f[MODES / 2] - POINTS) < 1e-8 * POINTS && cores_of(0) == own);

    DIR *threads = opendir("/proc/self/task");
    assert(threads);
    for (struct dirent *entry; (entry = readdir(threads));) {
        int thread = atoi(entry->d_name);
        if (!is_worker(thread)) continue;
        assert(cores_of(thread) == given);
        workers++;
    }
    closedir(threads);
    assert(workers > 0);
    return finufft_destroy(plan);
}
