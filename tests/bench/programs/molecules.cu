// Lennard-Jones particles with lists of neighbours: gathers of structs, a cut-off, and a division.
#include "either.h"

enum { SIDE = 16, COUNT = SIDE * SIDE * SIDE, NEAR = 124, STEPS = 150 };
struct Vector { float x, y, z; };

__global__ void accelerate(const Vector *places, const int *neighbours, Vector *speeds) {
    Vector own = places[THREAD], speed = speeds[THREAD];
    for (int n = 0; n < NEAR; n++) {
        Vector other = places[neighbours[n * COUNT + THREAD]];
        float x = own.x - other.x, y = own.y - other.y, z = own.z - other.z;
        float square = fmaf(x, x, fmaf(y, y, z * z));
        if (square > 6.25f) continue;
        float inverse = 1 / square, sixth = inverse * inverse * inverse;
        float push = 0.002f * inverse * sixth * fmaf(48, sixth, -24);
        speed = {fmaf(push, x, speed.x), fmaf(push, y, speed.y), fmaf(push, z, speed.z)};
    }
    speeds[THREAD] = speed;
}

__global__ void move(Vector *places, const Vector *speeds) {
    Vector own = places[THREAD], speed = speeds[THREAD];
    places[THREAD] = {fmaf(0.002f, speed.x, own.x), fmaf(0.002f, speed.y, own.y), fmaf(0.002f, speed.z, own.z)};
}

int main() {
    std::vector<Vector> start;
    std::vector<int> lists(NEAR * COUNT);
    for (int own = 0; own < COUNT; own++) {
        int x = own % SIDE, y = own / SIDE % SIDE, z = own / SIDE / SIDE;
        start.push_back({1.1f * x + own % 7 / 70.0f, 1.1f * y + own % 11 / 110.0f, 1.1f * z + own % 13 / 130.0f});
        for (int n = 0; n < NEAR; n++) {
            int cell = n + (n >= NEAR / 2);
            auto along = [](int from, int step) { return (from + step % 5 - 2 + SIDE) % SIDE; };
            lists[n * COUNT + own] = along(x, cell) + SIDE * (along(y, cell / 5) + SIDE * along(z, cell / 25));
        }
    }
    Vector *places = upload(start), *speeds = upload(std::vector<Vector>(COUNT));
    int *neighbours = upload(lists);
    for (int step = 0; step < STEPS; step++) {
        LAUNCH(accelerate, COUNT, places, neighbours, speeds);
        LAUNCH(move, COUNT, places, speeds);
    }
    Vector last = download(places + COUNT / 2);
    printf("%a %a %a\n", last.x, last.y, last.z);
}
