// Conjugate gradients on a sparse matrix: many short launches, gathers, and sums by atomics.
#include "either.h"

enum { SIDE = 256, ROWS = SIDE * SIDE, STEPS = 300 };

__global__ void multiply(const int *starts, const int *columns, const double *values, const double *x, double *y) {
    double sum = 0;
    for (int n = starts[THREAD]; n < starts[THREAD + 1]; n++) sum = fma(values[n], x[columns[n]], sum);
    y[THREAD] = sum;
}

__global__ void add_products(const double *x, const double *y, double *sum) { atomicAdd(sum, x[THREAD] * y[THREAD]); }

__global__ void combine(double *to, double scale, const double *x, const double *y) { to[THREAD] = fma(scale, x[THREAD], y[THREAD]); }

int main() {
    std::vector<int> starts{0}, columns;
    std::vector<double> values, right;
    for (int row = 0; row < ROWS; row++) {
        for (int other : {row - SIDE, row - 1, row, row + 1, row + SIDE})
            if (other >= 0 && other < ROWS) columns.push_back(other), values.push_back(other == row ? 4.001 : -1);
        starts.push_back(columns.size()), right.push_back(row % 17 / 17.0);
    }
    int *start = upload(starts), *column = upload(columns);
    double *value = upload(values), *rest = upload(right), *way = upload(right), *image = upload(right);
    double *x = upload(std::vector<double>(ROWS)), *sum = upload(std::vector<double>(2 * STEPS + 1));
    auto dot = [&](const double *a, const double *b) {
        LAUNCH(add_products, ROWS, a, b, sum);
        return download(sum++);
    };
    double square = dot(rest, rest);
    for (int step = 0; step < STEPS; step++) {
        LAUNCH(multiply, ROWS, start, column, value, way, image);
        double length = square / dot(way, image), before = square;
        LAUNCH(combine, ROWS, x, length, way, x);
        LAUNCH(combine, ROWS, rest, -length, image, rest);
        square = dot(rest, rest);
        LAUNCH(combine, ROWS, way, square / before, way, rest);
    }
    printf("residual %a, middle %a\n", square, download(x + ROWS / 2));
}
