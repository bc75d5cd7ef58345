/* rustnufft behind the interface of FINUFFT 2.5 and 2.6. Link with -lfinufft.
 *
 * Every function exists as finufft... in double precision and as finufftf... in single.
 * finufft_functions.h and finufft_one_call.h declare and describe them.
 */
#ifndef FINUFFT_H
#define FINUFFT_H

#include <stdint.h>

#include "finufft_errors.h"
#include "finufft_opts.h"

#ifdef __cplusplus
#include <complex>
#define FINUFFT_COMPLEX(real) std::complex<real>
extern "C" {
#else
#include <complex.h>
#define FINUFFT_COMPLEX(real) real _Complex
#endif

#define FINUFFT_BIGINT int64_t

#define FINUFFT_REAL double
#define FINUFFT_NAME(suffix) finufft##suffix
#include "finufft_functions.h"

#define FINUFFT_REAL float
#define FINUFFT_NAME(suffix) finufftf##suffix
#include "finufft_functions.h"

#undef FINUFFT_COMPLEX

/* Not in FINUFFT. The calling thread's last error or warning, valid until its next one; never null. */
const char *finufft_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
