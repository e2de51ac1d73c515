#include "fragments.cuh"
#include "tiles.cuh"
