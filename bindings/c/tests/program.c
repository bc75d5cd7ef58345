/* A C user of libfinufft: plans, one-call transforms and refusals, against direct sums. */
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <finufft.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

enum { POINTS = 150, TARGETS = 90, BATCH = 2, N1 = 12, N2 = 7, N3 = 5, ROOM = BATCH * N1 * N2 * N3 };

_Static_assert(sizeof(finufft_opts) == 96 && offsetof(finufft_opts, upsampfac) == 40, "FINUFFT's layout");
_Static_assert(offsetof(finufft_opts, allow_tol_too_small) == 68, "FINUFFT 2.6's layout");

static const int64_t MODES[3] = {N1, N2, N3};
static const double TOL = 1e-9;
static const float TOLF = 1e-4f;

/* Every input is exact in single precision, so that one direct sum serves both. */
static double x[3][POINTS], s[3][TARGETS];
static float xf[3][POINTS], sf[3][TARGETS];
static double complex in[ROOM], out[ROOM];
static float complex inf[ROOM], outf[ROOM];
static int failures;

static void check(int holds, const char *condition, int line) {
    if (!holds) {
        printf("line %d: %s (last error: %s)\n", line, condition, finufft_last_error());
        failures++;
    }
}

static float uniform(float bound) { return bound * (2 * (rand() / (float)RAND_MAX) - 1); }

static double phase(int type, int dim, int point, int k) {
    double sum = 0;
    for (int axis = 0, rest = k; axis < dim; rest /= MODES[axis++])
        sum += x[axis][point] * (type == 3 ? s[axis][k] : rest % MODES[axis] - MODES[axis] / 2);
    return sum;
}

/* The relative error of `out` as this transform of `in`. It then spoils `out` for the next one. */
static double error(int type, int dim, int sign, int batch, int writes_c) {
    int modes = type == 3 ? TARGETS : N1 * (dim > 1 ? N2 : 1) * (dim > 2 ? N3 : 1);
    int inputs = writes_c ? modes : POINTS, outputs = writes_c ? POINTS : modes;
    double wrong = 0, size = 0;
    for (int vector = 0; vector < batch; vector++)
        for (int o = 0; o < outputs; o++) {
            double complex sum = 0;
            for (int i = 0; i < inputs; i++)
                sum += in[vector * inputs + i] * cexp(I * sign * phase(type, dim, writes_c ? o : i, writes_c ? i : o));
            wrong += pow(cabs(out[vector * outputs + o] - sum), 2);
            size += pow(cabs(sum), 2);
        }
    memset(out, 0xff, sizeof out);
    return sqrt(wrong / size);
}

static double errorf(int type, int dim, int sign, int batch, int writes_c) {
    for (int i = 0; i < ROOM; i++) out[i] = outf[i];
    memset(outf, 0xff, sizeof outf);
    return error(type, dim, sign, batch, writes_c);
}

/* F is empty for double precision and `f` for single. */
#define PLAN(F, tol, type, dim)                                                                           \
    do {                                                                                                  \
        finufft##F##_plan plan;                                                                           \
        CHECK(finufft##F##_makeplan(type, dim, MODES, -1, BATCH, tol, &plan, NULL) == 0);                 \
        CHECK(finufft##F##_setpts(plan, POINTS, x##F[0], x##F[1], x##F[2], TARGETS, s##F[0], s##F[1],     \
                                  s##F[2]) == 0);                                                         \
        CHECK(finufft##F##_execute(plan, type == 2 ? out##F : in##F, type == 2 ? in##F : out##F) == 0);   \
        CHECK(error##F(type, dim, -1, BATCH, type == 2) <= tol);                                          \
        CHECK(finufft##F##_execute_adjoint(plan, type == 2 ? in##F : out##F, type == 2 ? out##F : in##F) == 0); \
        CHECK(error##F(type, dim, +1, BATCH, type != 2) <= tol);                                          \
        CHECK(finufft##F##_destroy(plan) == 0);                                                           \
    } while (0)

#define ONE_CALL(F, tol, dim, type, ...)                                       \
    CHECK(finufft##F##dim##d##type(POINTS, __VA_ARGS__, NULL) == 0);           \
    CHECK(error##F(type, dim, 1, 1, type == 2) <= tol);                        \
    CHECK(finufft##F##dim##d##type##many(BATCH, POINTS, __VA_ARGS__, NULL) == 0); \
    CHECK(error##F(type, dim, 1, BATCH, type == 2) <= tol)

#define ONE_CALLS(F, tol)                                                                                 \
    ONE_CALL(F, tol, 1, 1, x##F[0], in##F, 1, tol, N1, out##F);                                           \
    ONE_CALL(F, tol, 1, 2, x##F[0], out##F, 1, tol, N1, in##F);                                           \
    ONE_CALL(F, tol, 1, 3, x##F[0], in##F, 1, tol, TARGETS, s##F[0], out##F);                             \
    ONE_CALL(F, tol, 2, 1, x##F[0], x##F[1], in##F, 1, tol, N1, N2, out##F);                              \
    ONE_CALL(F, tol, 2, 2, x##F[0], x##F[1], out##F, 1, tol, N1, N2, in##F);                              \
    ONE_CALL(F, tol, 2, 3, x##F[0], x##F[1], in##F, 1, tol, TARGETS, s##F[0], s##F[1], out##F);           \
    ONE_CALL(F, tol, 3, 1, x##F[0], x##F[1], x##F[2], in##F, 1, tol, N1, N2, N3, out##F);                 \
    ONE_CALL(F, tol, 3, 2, x##F[0], x##F[1], x##F[2], out##F, 1, tol, N1, N2, N3, in##F);                 \
    ONE_CALL(F, tol, 3, 3, x##F[0], x##F[1], x##F[2], in##F, 1, tol, TARGETS, s##F[0], s##F[1], s##F[2], out##F)

static void lenience(void) {
    CHECK(finufft1d1(POINTS, x[0], in, 0, 1e-30, N1, out, NULL) == FINUFFT_WARN_EPS_TOO_SMALL);
    CHECK(error(1, 1, 1, 1, 0) <= 1e-13);
    CHECK(finufftf1d3(POINTS, xf[0], inf, 1, 0, TARGETS, sf[0], outf, NULL) == FINUFFT_WARN_EPS_TOO_SMALL);
    CHECK(errorf(3, 1, 1, 1, 0) <= 1e-6);
    CHECK(finufft1d1(POINTS, x[0], in, 1, 3.0, N1, out, NULL) == 0 && error(1, 1, 1, 1, 0) <= 0.5);

    memcpy(out, in, sizeof in);
    CHECK(finufft1d2many(BATCH, POINTS, x[0], out, 1, TOL, N1, out, NULL) == 0);
    CHECK(error(2, 1, 1, BATCH, 1) <= TOL);

    CHECK(finufft1d1(0, NULL, NULL, 1, TOL, N1, out, NULL) == 0 && out[0] == 0 && out[N1 - 1] == 0);
    CHECK(finufft2d2(POINTS, x[0], x[1], out, 1, TOL, N1, 0, NULL, NULL) == 0 && out[POINTS - 1] == 0);
    CHECK(finufft1d1(POINTS, x[0], in, 1, TOL, 0, NULL, NULL) == 0);
    CHECK(finufft1d3(POINTS, x[0], in, 1, TOL, 0, NULL, NULL, NULL) == 0);
    out[TARGETS - 1] = 1;
    CHECK(finufft1d3(0, NULL, NULL, 1, TOL, TARGETS, s[0], out, NULL) == 0 && out[TARGETS - 1] == 0);
}

static void the_option_of_release_2_6(void) {
    finufft_opts opts;
    memset(&opts, 0xff, sizeof opts);
    finufft_default_opts(&opts);
    CHECK(opts.allow_tol_too_small == 0);
    opts.allow_tol_too_small = 1;
    CHECK(finufft1d1(POINTS, x[0], in, 1, 1e-30, N1, out, &opts) == 0 && error(1, 1, 1, 1, 0) <= 1e-13);
}

static void a_plan_takes_only_its_own_precision(void) {
    finufft_plan plan;
    CHECK(finufft_makeplan(1, 1, MODES, 1, 1, TOL, &plan, NULL) == 0);
    CHECK(finufft_setpts(plan, POINTS, x[0], NULL, NULL, 0, NULL, NULL, NULL) == 0);
    CHECK(finufftf_execute((finufftf_plan)plan, inf, outf) == FINUFFT_ERR_PLAN_NOTVALID);
    CHECK(strstr(finufft_last_error(), "precision") != NULL);
    CHECK(finufft_destroy(plan) == 0);
}

int main(void) {
    for (int axis = 0; axis < 3; axis++) {
        for (int j = 0; j < POINTS; j++) x[axis][j] = xf[axis][j] = uniform(9);
        for (int k = 0; k < TARGETS; k++) s[axis][k] = sf[axis][k] = uniform(4);
    }
    for (int i = 0; i < ROOM; i++) in[i] = inf[i] = uniform(1) + I * uniform(1);

    for (int type = 1; type <= 3; type++)
        for (int dim = 1; dim <= 3; dim++) {
            PLAN(, TOL, type, dim);
            PLAN(f, TOLF, type, dim);
        }
    ONE_CALLS(, TOL);
    ONE_CALLS(f, TOLF);
    lenience();
    the_option_of_release_2_6();
    a_plan_takes_only_its_own_precision();

    printf("%d failures\n", failures);
    return failures != 0;
}
