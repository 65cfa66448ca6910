/* Runs a compiled program over many states, a state in each lane. */
#include "real.h"

/* The rows of one argument. A stride of 0 gives every state the same row. */
typedef struct {
    const double *rows;
    int64_t stride, size;
} Argument;

/* `y` has room for one set of results, and `x` for the arguments. */
EXPORT void batch(Run run, int64_t start, int64_t stop, const Argument *arguments, int64_t count,
                  double *out, int64_t results, real *x, real *y, real *w)
{
    for (int64_t first = start; first < stop; first += LANES) {
        int64_t row[LANES]; /* Spare lanes repeat the last state. */
        EACH_LANE(l) row[l] = first + l < stop ? first + l : stop - 1;
        real *next = x;
        for (const Argument *a = arguments; a < arguments + count; next += a++->size) {
            if (!a->stride && first != start) continue;
            const double *from[LANES];
            EACH_LANE(l) from[l] = a->rows + row[l] * a->stride;
            for (int64_t i = 0, size = a->size; i < size; ++i) {
                real value;
                EACH_LANE(l) LANE(value, l) = from[l][i];
                next[i] = value;
            }
        }
        run(x, y, w);
        for (int64_t i = 0; i < results; ++i) {
            const real value = y[i];
            EACH_LANE(l) out[row[l] * results + i] = LANE(value, l);
        }
    }
}
