// A kernel's own malloc and free.
struct Node {
    Node *next;
    unsigned value;
};

__device__ Node *lists[256];

// Thread i builds a list of i % 5 nodes, for `consume` to take apart in another block.
extern "C" __global__ void build() {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned n = 0; n < i % 5; n++) lists[i] = new Node{lists[i], i + n};
}

extern "C" __global__ void consume(unsigned *out) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    for (Node *node = lists[255 - i], *next; node; node = next) {
        out[i] = out[i] * 1000 + node->value, next = node->next;
        delete node;
    }
}

// The heap has 8 MiB.
extern "C" __global__ void exhaust(int *out) {
    void *volatile first = malloc(5 << 20), *volatile second = malloc(5 << 20);
    free(first), free(second);
    out[0] = first != nullptr, out[1] = second != nullptr, out[2] = (second = malloc(5 << 20)) != nullptr;
}

extern "C" __global__ void misuse(int *out, int how) {
    int *volatile block = (int *)malloc(10 * sizeof(int));
    if (how > 0) free(block);
    if (how == 2) free(block);
    else out[0] = block[10 - how];
}
