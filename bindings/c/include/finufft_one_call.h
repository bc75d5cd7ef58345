/* Whole transforms in one call, for one precision of one library. Include finufft.h or cufinufft.h.
 * Each also has a `many` form, with ntrans in front:
 *
 *   int finufft2d1(m, x, y, c, isign, tol, n1, n2, f, opts);
 *   int finufft2d3many(ntrans, m, x, y, c, isign, tol, n, s, t, f, opts);
 */
#define FINUFFT_AXIS const FINUFFT_REAL *
#define FINUFFT_ONE_CALL(name, ...)                                   \
    int FINUFFT_NAME(name)(__VA_ARGS__, const FINUFFT_OPTIONS *opts); \
    int FINUFFT_NAME(name##many)(int ntrans, __VA_ARGS__, const FINUFFT_OPTIONS *opts)
#define FINUFFT_1D int64_t m, FINUFFT_AXIS x
#define FINUFFT_2D FINUFFT_1D, FINUFFT_AXIS y
#define FINUFFT_3D FINUFFT_2D, FINUFFT_AXIS z
#define FINUFFT_READS_C const FINUFFT_DATA c, int isign, FINUFFT_REAL tol
#define FINUFFT_WRITES_C FINUFFT_DATA c, int isign, FINUFFT_REAL tol

FINUFFT_ONE_CALL(1d1, FINUFFT_1D, FINUFFT_READS_C, int64_t n1, FINUFFT_DATA f);
FINUFFT_ONE_CALL(2d1, FINUFFT_2D, FINUFFT_READS_C, int64_t n1, int64_t n2, FINUFFT_DATA f);
FINUFFT_ONE_CALL(3d1, FINUFFT_3D, FINUFFT_READS_C, int64_t n1, int64_t n2, int64_t n3, FINUFFT_DATA f);

FINUFFT_ONE_CALL(1d2, FINUFFT_1D, FINUFFT_WRITES_C, int64_t n1, const FINUFFT_DATA f);
FINUFFT_ONE_CALL(2d2, FINUFFT_2D, FINUFFT_WRITES_C, int64_t n1, int64_t n2, const FINUFFT_DATA f);
FINUFFT_ONE_CALL(3d2, FINUFFT_3D, FINUFFT_WRITES_C, int64_t n1, int64_t n2, int64_t n3, const FINUFFT_DATA f);

FINUFFT_ONE_CALL(1d3, FINUFFT_1D, FINUFFT_READS_C, int64_t n, FINUFFT_AXIS s, FINUFFT_DATA f);
FINUFFT_ONE_CALL(2d3, FINUFFT_2D, FINUFFT_READS_C, int64_t n, FINUFFT_AXIS s, FINUFFT_AXIS t, FINUFFT_DATA f);
FINUFFT_ONE_CALL(3d3, FINUFFT_3D, FINUFFT_READS_C, int64_t n, FINUFFT_AXIS s, FINUFFT_AXIS t, FINUFFT_AXIS u,
                 FINUFFT_DATA f);

#undef FINUFFT_WRITES_C
#undef FINUFFT_READS_C
#undef FINUFFT_3D
#undef FINUFFT_2D
#undef FINUFFT_1D
#undef FINUFFT_ONE_CALL
#undef FINUFFT_AXIS
#undef FINUFFT_DATA
#undef FINUFFT_OPTIONS
#undef FINUFFT_NAME
#undef FINUFFT_REAL
