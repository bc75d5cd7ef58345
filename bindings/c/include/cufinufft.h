/* rustnufft behind the interface of cuFINUFFT 2.5.1. Link with -lcufinufft.
 *
 * The functions mean what their namesakes in finufft.h do, with these differences:
 * - Coordinates, c and f are in the memory of the GPU opts->gpu_device_id, or in managed memory.
 * - execute queues its work on opts->gpu_stream and returns. c and f must not overlap.
 * - A tolerance that cannot be met is raised with a warning on standard error, and the status is 0.
 */
#ifndef CUFINUFFT_H
#define CUFINUFFT_H

#include <cuComplex.h>
#include <stdint.h>

#include "cufinufft_opts.h"
#include "finufft_errors.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct cufinufft_plan_s *cufinufft_plan;
typedef struct cufinufft_fplan_s *cufinufftf_plan;

void cufinufft_default_opts(cufinufft_opts *opts);

int cufinufft_makeplan(int type, int dim, const int64_t *n_modes, int isign, int ntrans, double tol,
                       cufinufft_plan *plan, const cufinufft_opts *opts);
int cufinufft_setpts(cufinufft_plan plan, int64_t m, const double *x, const double *y, const double *z, int n,
                     const double *s, const double *t, const double *u);
int cufinufft_execute(cufinufft_plan plan, cuDoubleComplex *c, cuDoubleComplex *f);
int cufinufft_destroy(cufinufft_plan plan);

int cufinufftf_makeplan(int type, int dim, const int64_t *n_modes, int isign, int ntrans, float tol,
                        cufinufftf_plan *plan, const cufinufft_opts *opts);
int cufinufftf_setpts(cufinufftf_plan plan, int64_t m, const float *x, const float *y, const float *z, int n,
                      const float *s, const float *t, const float *u);
int cufinufftf_execute(cufinufftf_plan plan, cuFloatComplex *c, cuFloatComplex *f);
int cufinufftf_destroy(cufinufftf_plan plan);

/* cufinufft2d1, cufinufftf2d1many and their like. */
#define FINUFFT_REAL double
#define FINUFFT_DATA cuDoubleComplex *
#define FINUFFT_NAME(suffix) cufinufft##suffix
#define FINUFFT_OPTIONS cufinufft_opts
#include "finufft_one_call.h"

#define FINUFFT_REAL float
#define FINUFFT_DATA cuFloatComplex *
#define FINUFFT_NAME(suffix) cufinufftf##suffix
#define FINUFFT_OPTIONS cufinufft_opts
#include "finufft_one_call.h"

/* Not in cuFINUFFT. The calling thread's last error or warning, valid until its next one; never null. */
const char *cufinufft_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
