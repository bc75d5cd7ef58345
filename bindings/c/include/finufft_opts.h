/* The options of libfinufft. Start from finufft_default_opts. */
#ifndef FINUFFT_OPTS_H
#define FINUFFT_OPTS_H

typedef struct finufft_opts {
    int modeord;            /* 0: frequencies ascend; 1: the FFT's order */
    int spreadinterponly;   /* 1: type 1 only spreads and type 2 only interpolates, on a grid of n_modes */
    int debug;              /* above 0: setpts prints the plan on standard output */
    int spread_debug;       /* ignored */
    int showwarn;           /* 0: no warnings on standard error */
    int nthreads;           /* 0: OMP_NUM_THREADS, or else every core */
    int fftw;               /* ignored */
    int spread_sort;        /* ignored */
    int spread_kerevalmeth; /* ignored */
    int spread_kerpad;      /* ignored */
    double upsampfac;       /* fine cells per mode; 0: the fastest */
    int spread_thread;      /* ignored */
    int maxbatchsize;       /* the most vectors at once; 0: automatic */
    int spread_nthr_atomic; /* ignored, like the next two */
    int spread_max_sp_size;
    int spread_kerformula;
    int allow_tol_too_small; /* 1: a tolerance that cannot be met is raised, and the status is 0 */
    void (*fftw_lock_fun)(void *); /* never called */
    void (*fftw_unlock_fun)(void *);
    void *fftw_lock_data;
} finufft_opts;

#endif
