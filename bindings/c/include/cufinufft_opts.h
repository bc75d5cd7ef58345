/* The options of libcufinufft. Start from cufinufft_default_opts. */
#ifndef CUFINUFFT_OPTS_H
#define CUFINUFFT_OPTS_H

typedef struct cufinufft_opts {
    double upsampfac; /* fine cells per mode; 0: the fastest */

    /* Ignored. */
    int gpu_method, gpu_sort;
    int gpu_binsizex, gpu_binsizey, gpu_binsizez;
    int gpu_obinsizex, gpu_obinsizey, gpu_obinsizez;
    int gpu_maxsubprobsize, gpu_kerevalmeth;

    int gpu_spreadinterponly; /* 1: type 1 only spreads and type 2 only interpolates, on a grid of n_modes */
    int gpu_maxbatchsize;     /* the most vectors at once; 0: automatic */
    int gpu_device_id;        /* the GPU that holds the arrays, whichever is current */
    void *gpu_stream;         /* a cudaStream_t of that GPU, which must outlive the plan; null: the default */
    int modeord;              /* 0: frequencies ascend; 1: the FFT's order */
    int gpu_np;               /* ignored */
    int debug;                /* above 0: setpts prints the plan on standard output */
} cufinufft_opts;

#endif
