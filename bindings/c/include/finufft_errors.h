/* The status codes of libfinufft and libcufinufft. Success is 0. */
#ifndef FINUFFT_ERRORS_H
#define FINUFFT_ERRORS_H

enum {
    FINUFFT_WARN_EPS_TOO_SMALL = 1, /* not an error: the plan works, at the best tolerance there is */
    /* A size is past the library's limits. */
    FINUFFT_ERR_MAXNALLOC = 2,
    /* A spread-only grid is narrower than the kernel. */
    FINUFFT_ERR_SPREAD_BOX_SMALL = 3,
    /* A point or a target is NaN or infinite. */
    FINUFFT_ERR_SPREAD_PTS_OUT_RANGE = 4,
    /* upsampfac is neither 0 nor above 1. Spreading alone on the GPU takes 1 to mean 0. */
    FINUFFT_ERR_UPSAMPFAC_TOO_SMALL = 7,
    /* ntrans is invalid. */
    FINUFFT_ERR_NTRANS_NOTVALID = 9,
    /* The type is invalid. */
    FINUFFT_ERR_TYPE_NOTVALID = 10,
    /* Host memory is short. */
    FINUFFT_ERR_ALLOC = 11,
    /* The dimension is invalid. */
    FINUFFT_ERR_DIM_NOTVALID = 12,
    /* As 2.5 only: spread_thread is not 0, 1 or 2. */
    FINUFFT_ERR_SPREAD_THREAD_NOTVALID = 13,
    /* A mode count is negative, or 0 on the GPU. */
    FINUFFT_ERR_NDATA_NOTVALID = 14,
    /* The GPU or its driver is missing or has failed, its memory is short, or the stream is another GPU's. */
    FINUFFT_ERR_CUDA_FAILURE = 15,
    /* The plan is null, has no points, or is of the other precision. On the CPU, destroying a null plan returns 1. */
    FINUFFT_ERR_PLAN_NOTVALID = 16,
    /* A count of points or targets is negative or above 4,000,000,000. */
    FINUFFT_ERR_NUM_NU_PTS_INVALID = 20,
    /* A pointer is null or misaligned, or the tolerance is NaN. On the GPU, an array is not that GPU's, runs past
     * its allocation, or overlaps the other. */
    FINUFFT_ERR_INVALID_ARGUMENT = 21,
    /* Only one of FFTW's two lock functions is set. */
    FINUFFT_ERR_LOCK_FUNS_INVALID = 22,
    /* nthreads is above 4,096. */
    FINUFFT_ERR_NTHREADS_NOTVALID = 23,
    /* spread_kerformula is not 0 to 9, or as 2.6 is 1 to 6. */
    FINUFFT_ERR_KERFORMULA_NOTVALID = 24,
    /* An internal error. Please report it. */
    FINUFFT_ERR_UNKNOWN_EXCEPTION = 25,
    /* As 2.6 only: the tolerance cannot be met. */
    FINUFFT_ERR_EPS_TOO_SMALL = 26,
    FINUFFT_ERR_TOL_TOO_SMALL = 26,

    /* Never returned. They are here so that programs which name them compile. */
    FINUFFT_ERR_SPREAD_ALLOC = 5,
    FINUFFT_ERR_SPREAD_DIR = 6,
    FINUFFT_ERR_HORNER_WRONG_BETA = 8,
    FINUFFT_ERR_METHOD_NOTVALID = 17,
    FINUFFT_ERR_BINSIZE_NOTVALID = 18,
    FINUFFT_ERR_INSUFFICIENT_SHMEM = 19,
    FINUFFT_ERR_PSWF_SETUP = 27
};

#endif
