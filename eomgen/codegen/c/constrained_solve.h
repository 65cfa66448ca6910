#include <math.h>

static double eg_dot(int n, const double *a, const double *b)
{
    double sum = 0;
    for (int i = 0; i < n; ++i) sum += a[i] * b[i];
    return sum;
}

static void eg_add_scaled(int n, double *a, double scale, const double *b)
{
    for (int i = 0; i < n; ++i) a[i] += scale * b[i];
}

/* Takes from v its parts along the r orthonormal rows of Q. */
static void eg_project(int n, int r, const double *Q, double *v)
{
    for (int j = 0; j < r; ++j) eg_add_scaled(n, v, -eg_dot(n, Q + j * n, v), Q + j * n);
}

/* Cholesky's factor, in place below the diagonal, which is inverted. NaN if H is not definite. */
static void eg_factor(int n, double *H)
{
    for (int i = 0; i < n; ++i) {
        double *row = H + i * n;
        for (int j = 0; j < i; ++j) row[j] = (row[j] - eg_dot(j, row, H + j * n)) * H[j * n + j];
        const double pivot = row[i] - eg_dot(i, row, row);
        row[i] = pivot > 1e-14 * row[i] ? 1 / sqrt(pivot) : NAN;
    }
}

static void eg_substitute(int n, const double *H, double *x)
{
    for (int i = 0; i < n; ++i) x[i] = (x[i] - eg_dot(i, H + i * n, x)) * H[i * n + i];
    for (int i = n - 1; i >= 0; --i) {
        x[i] *= H[i * n + i];
        eg_add_scaled(i, x, -x[i], H + i * n);
    }
}

/* Writes A = L Q by pivoted Gram-Schmidt, and returns the rank. L is stored by columns.
   A row may be redundant only where the constraints hold, so the tolerance grows with the distance
   from there, which the gaps tell. */
static int eg_row_space(int n, int m, const double *A, const double *gaps, double *Q, double *L,
                        double *work)
{
    double *rest = work, *gap = rest + m * n, *size = gap + m;
    double total = 0, distance = 0;
    for (int i = 0; i < m * n; ++i) rest[i] = A[i];
    for (int i = 0; i < m; ++i) {
        gap[i] = gaps[i];
        total += size[i] = eg_dot(n, A + i * n, A + i * n);
    }
    int r = 0;
    for (; r < m && r < n; ++r) { /* Lengths are compared as squares. */
        const double slack = distance < 4e-6 ? 400 * distance : 0;
        double best = 1e-20 * total + 1e-26, *q = Q + r * n, *column = L + r * m;
        int pivot = -1;
        for (int i = 0; i < m; ++i) {
            const double left = eg_dot(n, rest + i * n, rest + i * n);
            if (left > best && left > slack * size[i]) best = left, pivot = i;
        }
        if (pivot < 0) break;
        for (int i = 0; i < n; ++i) q[i] = rest[pivot * n + i];
        eg_project(n, r, Q, q);
        const double scale = 1 / sqrt(eg_dot(n, q, q)), step = gap[pivot] * scale;
        for (int i = 0; i < n; ++i) q[i] *= scale;
        for (int i = 0; i < m; ++i) {
            column[i] = eg_dot(n, rest + i * n, q);
            eg_add_scaled(n, rest + i * n, -column[i], q);
            gap[i] -= column[i] * step;
        }
        distance += step * step;
    }
    return r;
}

/* Solves M x + A'y = f and A x = g for k right-hand sides, where A may have dependent rows.
   `given` is M, A, the constraints' gaps, then each f and g. `out` gets each x and least y. */
static void eg_constrained_solve(int n, int m, int k, const double *given, double *out, double *work)
{
    const double *M = given, *A = M + n * n, *gaps = A + m * n, *side = gaps + m;
    double *Q = work, *L = Q + m * n, *G = L + m * m, *H = G + m * m, *v = H + n * n, *a = v + n;
    const int r = eg_row_space(n, m, A, gaps, Q, L, a + m);
    for (int i = 0; i < r; ++i)
        for (int j = 0; j <= i; ++j) G[i * r + j] = eg_dot(m, L + i * m, L + j * m);
    eg_factor(r, G);

    /* H is M in the motions that A allows, and a multiple of the identity in the others. */
    double filler = 0 * eg_dot(m * n, A, A); /* Passes on a NaN in A. */
    for (int i = 0; i < n * n; ++i) H[i] = M[i];
    for (int i = 0; i < n; ++i) filler += M[i * n + i] / n;
    if (filler == 0) filler = 1;
    for (const double *q = Q; q < Q + r * n; q += n) {
        for (int i = 0; i < n; ++i) v[i] = eg_dot(n, H + i * n, q);
        eg_add_scaled(n, v, -(eg_dot(n, q, v) + filler) / 2, q);
        for (int i = 0; i < n; ++i)
            for (int j = 0; j < n; ++j) H[i * n + j] -= q[i] * v[j] + v[i] * q[j];
    }
    eg_factor(n, H);

    for (; k > 0; --k, side += n + m, out += n + m) {
        double *x = out, *y = out + n;
        for (int i = 0; i < n + m; ++i) out[i] = 0 * filler;
        for (int j = 0; j < r; ++j) a[j] = eg_dot(m, L + j * m, side + n);
        eg_substitute(r, G, a);
        for (int j = 0; j < r; ++j) eg_add_scaled(n, x, a[j], Q + j * n);

        for (int i = 0; i < n; ++i) v[i] = side[i] - eg_dot(n, M + i * n, x);
        eg_project(n, r, Q, v);
        eg_substitute(n, H, v);
        eg_project(n, r, Q, v);
        eg_add_scaled(n, x, 1, v);

        for (int i = 0; i < n; ++i) v[i] = side[i] - eg_dot(n, M + i * n, x);
        for (int j = 0; j < r; ++j) a[j] = eg_dot(n, Q + j * n, v);
        eg_substitute(r, G, a);
        for (int j = 0; j < r; ++j) eg_add_scaled(m, y, a[j], L + j * m);
    }
}
