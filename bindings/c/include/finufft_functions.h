/* The functions of one precision. Include finufft.h, which includes this twice.
 *
 *   type 1:  f[k] = sum over j of c[j] exp(+-i k . x[j])      the sign is + if isign >= 0
 *   type 2:  c[j] = sum over k of f[k] exp(+-i k . x[j])
 *   type 3:  f[k] = sum over j of c[j] exp(+-i s[k] . x[j])
 *
 * c holds ntrans vectors of m values, one after another. f holds ntrans vectors of n1 * n2 * n3 modes
 * with the first axis (that of x) fastest, or for type 3 of n values. Each function returns a code of
 * finufft_errors.h. opts may be null, and so may an array that is empty or not used.
 */

#define FINUFFT_AXIS const FINUFFT_REAL *
#define FINUFFT_DATA FINUFFT_COMPLEX(FINUFFT_REAL) *

typedef struct FINUFFT_NAME(_plan_s) *FINUFFT_NAME(_plan);

void FINUFFT_NAME(_default_opts)(finufft_opts *opts);

/* Type 3 does not read n_modes. After an error *plan is null. */
int FINUFFT_NAME(_makeplan)(int type, int dim, const int64_t *n_modes, int isign, int ntrans, FINUFFT_REAL tol,
                            FINUFFT_NAME(_plan) *plan, const finufft_opts *opts);

/* Copies m points, and for type 3 also n targets. After an error the plan has no points. */
int FINUFFT_NAME(_setpts)(FINUFFT_NAME(_plan) plan, int64_t m, FINUFFT_AXIS x, FINUFFT_AXIS y, FINUFFT_AXIS z,
                          int64_t n, FINUFFT_AXIS s, FINUFFT_AXIS t, FINUFFT_AXIS u);

/* Threads that share a plan take turns. */
int FINUFFT_NAME(_execute)(FINUFFT_NAME(_plan) plan, FINUFFT_DATA c, FINUFFT_DATA f);

/* Reads the array that execute writes and writes the other, with the opposite sign. */
int FINUFFT_NAME(_execute_adjoint)(FINUFFT_NAME(_plan) plan, FINUFFT_DATA c, FINUFFT_DATA f);

int FINUFFT_NAME(_destroy)(FINUFFT_NAME(_plan) plan);

#undef FINUFFT_AXIS
#define FINUFFT_OPTIONS finufft_opts
#include "finufft_one_call.h"
