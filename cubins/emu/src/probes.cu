// All the kernels that are checked against the host.
#include "flow.cu"
#include "groups.cu"
#include "halves.cu"
#include "scalar.cu"
#include "together.cu"
