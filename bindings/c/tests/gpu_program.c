/* A C user of libcufinufft, with arrays from the CUDA driver: transforms of one point, in both precisions. */
#include <assert.h>
#include <complex.h>
#include <stddef.h>

#include <cufinufft.h>

_Static_assert(sizeof(cufinufft_opts) == 88 && offsetof(cufinufft_opts, gpu_stream) == 64, "cuFINUFFT's layout");

/* Declared here so that the test needs no CUDA toolkit. */
int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(void **array, size_t bytes);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes);

static void *upload(const void *data, size_t bytes) {
    void *array;
    assert(cuMemAlloc_v2(&array, bytes) == 0 && cuMemcpyHtoD_v2(array, data, bytes) == 0);
    return array;
}

#define TRANSFORM(F, real, tol)                                                                          \
    do {                                                                                                 \
        const int64_t modes = 32;                                                                        \
        real x = 0.75;                                                                                   \
        real complex c = 1, f[32] = {0};                                                                 \
        void *output = upload(f, sizeof f);                                                              \
        cufinufft##F##_plan plan;                                                                        \
        assert(cufinufft##F##_makeplan(1, 1, &modes, 1, 1, tol, &plan, &opts) == 0);                     \
        assert(cufinufft##F##_setpts(plan, 1, upload(&x, sizeof x), NULL, NULL, 0, NULL, NULL, NULL) == 0); \
        assert(cufinufft##F##_execute(plan, upload(&c, sizeof c), output) == 0);                         \
        assert(cufinufft##F##_destroy(plan) == 0);                                                       \
        assert(cuMemcpyDtoH_v2(f, output, sizeof f) == 0);                                               \
        assert(cabs(f[3] - cexp(3 * I * x)) < tol);                                                      \
    } while (0)

/* Each dimension and each type once, without a plan. */
#define ONE_CALLS(F, real, tol)                                                                    \
    do {                                                                                           \
        real x = 0.75, y = -0.5, z = 2;                                                            \
        real complex c[2] = {1, I}, f[2 * 32] = {0};                                               \
        void *xs = upload(&x, sizeof x), *ys = upload(&y, sizeof y), *zs = upload(&z, sizeof z);   \
        void *values = upload(c, sizeof c), *modes = upload(f, sizeof f);                          \
        assert(cufinufft##F##2d1many(2, 1, xs, ys, values, 1, tol, 8, 4, modes, &opts) == 0);      \
        assert(cuMemcpyDtoH_v2(f, modes, sizeof f) == 0);                                          \
        assert(cabs(f[32 + 8 + 2] - I * cexp(I * (2 * x + y))) < tol);                             \
        assert(cufinufft##F##3d3(1, xs, ys, zs, values, -1, tol, 1, ys, zs, zs, modes, NULL) == 0); \
        assert(cuMemcpyDtoH_v2(f, modes, sizeof f) == 0);                                          \
        assert(cabs(f[0] - cexp(-I * (x * y + y * z + z * z))) < tol);                             \
        assert(cufinufft##F##1d2(1, xs, modes, 1, tol, 2, values, &opts) == 0);                    \
        assert(cuMemcpyDtoH_v2(f, modes, sizeof f) == 0);                                          \
        assert(cabs(f[0] - (1 + I * cexp(-I * x))) < 2 * tol);                                     \
    } while (0)

int main(void) {
    void *context;
    assert(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxSetCurrent(context) == 0);
    cufinufft_opts opts;
    cufinufft_default_opts(&opts);
    opts.modeord = 1;
    TRANSFORM(, double, 1e-9);
    TRANSFORM(f, float, 1e-4f);
    ONE_CALLS(, double, 1e-9);
    ONE_CALLS(f, float, 1e-4f);
    assert(*cufinufft_last_error() == 0);
    return 0;
}
