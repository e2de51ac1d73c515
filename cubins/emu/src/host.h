// Enough of CUDA to run the kernels on the host, a system thread for each GPU thread.
// main() writes the inputs to a file, and prints for each kernel a digest of each result.
#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <random>
#include <span>
#include <thread>
#include <vector>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#undef __shared__
#define __shared__ static
#define __noinline__
#define SPIN std::this_thread::yield()
#define DYNAMIC_SHARED(type, name) static type name[DYNAMIC_BYTES / sizeof(type)]
#define KERNEL(name)                                      \
    void name(const Inputs *, u64 *);                     \
    Kernel name##_kernel{#name, name};                    \
    void name(const Inputs *in, u64 *out)

using std::abs, std::ceil, std::copysign, std::fabs, std::floor, std::fma, std::fmax, std::fmin, std::fmod;
using std::isinf, std::isnan, std::ldexp, std::max, std::min, std::rint, std::round, std::sqrt, std::trunc;

thread_local struct { unsigned x; } threadIdx, blockIdx;
unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
long long __double_as_longlong(double x) { return std::bit_cast<long long>(x); }

#include "probe.h"

constexpr struct { unsigned x; } blockDim{BLOCK}, gridDim{BLOCKS};

struct Kernel {
    const char *name;
    void (*run)(const Inputs *, u64 *);
    static inline std::vector<Kernel *> all;
    Kernel(const char *name, void (*run)(const Inputs *, u64 *)) : name(name), run(run) { all.push_back(this); }
};

// Integers.
u32 __umulhi(u32 a, u32 b) { return (u64)a * b >> 32; }
int __mulhi(int a, int b) { return (i64)a * b >> 32; }
u64 __umul64hi(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
i64 __mul64hi(i64 a, i64 b) { return (__int128)a * b >> 64; }
int __mul24(int a, int b) { return (a << 8 >> 8) * (b << 8 >> 8); }
int __popc(u32 a) { return std::popcount(a); }
int __popcll(u64 a) { return std::popcount(a); }
int __clz(u32 a) { return std::countl_zero(a); }
int __clzll(u64 a) { return std::countl_zero(a); }
int __ffsll(u64 a) { return a ? std::countr_zero(a) + 1 : 0; }
int __ffs(u32 a) { return __ffsll(a); }
u64 __brevll(u64 a) {
    u64 reversed = 0;
    for (int n = 0; n < 64; n++) reversed = reversed << 1 | a >> n & 1;
    return reversed;
}
u32 __brev(u32 a) { return __brevll(a) >> 32; }
u64 joined(u32 low, u32 high) { return (u64)high << 32 | low; }
u32 __funnelshift_lc(u32 low, u32 high, u32 by) { return joined(low, high) << min(by, 32u) >> 32; }
u32 __funnelshift_rc(u32 low, u32 high, u32 by) { return joined(low, high) >> min(by, 32u); }
u32 __funnelshift_l(u32 low, u32 high, u32 by) { return __funnelshift_lc(low, high, by & 31); }
u32 __funnelshift_r(u32 low, u32 high, u32 by) { return __funnelshift_rc(low, high, by & 31); }
u32 __sad(int a, int b, u32 c) { return abs((i64)a - b) + c; }
u32 __usad(u32 a, u32 b, u32 c) { return abs((i64)a - b) + c; }
template <class T> T byte(T a, int n) { return a << (24 - 8 * n) >> 24; }
template <class F> u32 sum_of_four(F term) { return term(0) + term(1) + term(2) + term(3); }
u32 __byte_perm(u32 a, u32 b, u32 c) { return sum_of_four([=](int n) { return (joined(a, b) >> 8 * (c >> 4 * n & 7) & 255) << 8 * n; }); }
template <class T> T __dp4a(T a, T b, T c) { return c + sum_of_four([=](int n) { return byte(a, n) * byte(b, n); }); }
template <class T> T __dp2a_lo(T a, T b, T c) { return c + (a << 16 >> 16) * byte(b, 0) + (a >> 16) * byte(b, 1); }
template <class T> T __dp2a_hi(T a, T b, T c) { return __dp2a_lo(a, b >> 16, c); }
u32 __vsadu4(u32 a, u32 b) { return sum_of_four([=](int n) { return __usad(byte(a, n), byte(b, n), 0); }); }
u32 __vabsdiffu4(u32 a, u32 b) { return sum_of_four([=](int n) { return __usad(byte(a, n), byte(b, n), 0) << 8 * n; }); }

// Rounding, by the host's own modes.
#define IN_MODE(name, mode, ...)                                                 \
    auto name(auto x, auto... more) {                                            \
        std::fesetround(mode);                                                   \
        volatile auto a = x, b = std::get<sizeof...(more) >= 1>(std::tuple{x, more...}), c = (x, ..., more); \
        volatile auto result = __VA_ARGS__;                                      \
        std::fesetround(FE_TONEAREST);                                           \
        return result;                                                           \
    }
#define IN_ALL_MODES(name, ...)                                                              \
    IN_MODE(name##_rn, FE_TONEAREST, __VA_ARGS__) IN_MODE(name##_rz, FE_TOWARDZERO, __VA_ARGS__) \
    IN_MODE(name##_ru, FE_UPWARD, __VA_ARGS__) IN_MODE(name##_rd, FE_DOWNWARD, __VA_ARGS__)
#define ARITHMETIC(p)                                                                                  \
    IN_ALL_MODES(__##p##add, a + b) IN_ALL_MODES(__##p##mul, a * b) IN_ALL_MODES(__##p##div, a / b)    \
    IN_ALL_MODES(__##p##sqrt, sqrt(a)) IN_ALL_MODES(__##p##rcp, 1 / a)
ARITHMETIC(f) ARITHMETIC(d) IN_ALL_MODES(__fmaf, fma(a, b, c)) IN_ALL_MODES(__fma, fma(a, b, c))
template <class T> T clamped(long double x) { return std::clamp<long double>(x, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()); }
#define CONVERSIONS(name, type)                                                                            \
    IN_ALL_MODES(__##name##2float, (float)(type)a) IN_ALL_MODES(__##name##2double, (double)(type)a)        \
    IN_ALL_MODES(__float2##name, clamped<type>(rint(a))) IN_ALL_MODES(__double2##name, clamped<type>(rint(a)))
CONVERSIONS(int, int) CONVERSIONS(uint, u32) CONVERSIONS(ll, i64) CONVERSIONS(ull, u64) IN_ALL_MODES(__double2float, (float)a)
float __saturatef(float a) { return a > 0 ? min(a, 1.0f) : 0; }

// What the toolkit has only for the device. 113 bits hold these sums, or else their addend is too small to matter.
__half __hfma(__half a, __half b, __half c) { return (float)(_Float16)((__float128)(float)a * (float)b + (float)c); }
__half2 __hfma2(__half2 a, __half2 b, __half2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; }

// Waits for `count` threads with the same key, and gives each of them what all brought, by thread.
std::vector<u64> meet(u64 key, int count, u64 value, bool waits = true) {
    struct Meeting { std::vector<u64> values = std::vector<u64>(BLOCK); int present = 0; };
    static std::mutex mutex;
    static std::condition_variable complete;
    static std::map<u64, std::shared_ptr<Meeting>> open;
    std::unique_lock lock(mutex);
    auto meeting = open.try_emplace(key, std::make_shared<Meeting>()).first->second;
    meeting->values[threadIdx.x] = value;
    if (++meeting->present == count) open.erase(key), complete.notify_all();
    complete.wait(lock, [&] { return !waits || meeting->present == count; });
    return meeting->values;
}
void named_sync(int id, int count) { meet(id, count, 0); }
void named_arrive(int id, int count) { meet(id, count, 0, false); }
int __syncthreads_count(bool vote) { return std::ranges::count(meet(0, BLOCK, vote), 1); }
int __syncthreads_and(bool vote) { return __syncthreads_count(vote) == BLOCK; }
int __syncthreads_or(bool vote) { return __syncthreads_count(vote) != 0; }
void __syncthreads() { named_sync(0, BLOCK); }
void __threadfence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

int lane() { return threadIdx.x % 32; }
std::vector<u64> in_warp(u32 mask, u64 value) {
    auto all = meet(joined(mask, threadIdx.x / 32 + 1), __popc(mask), value);
    return {&all[threadIdx.x - lane()], &all[threadIdx.x - lane()] + 32};
}
template <class T> T from_lane(u32 mask, T value, int source) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    memcpy(&value, &in_warp(mask, bits)[source], sizeof value);
    return value;
}
auto __shfl_sync(u32 mask, auto a, int n, int width = 32) { return from_lane(mask, a, lane() / width * width + n % width); }
auto __shfl_up_sync(u32 mask, auto a, int n, int width = 32) { return from_lane(mask, a, lane() % width >= n ? lane() - n : lane()); }
auto __shfl_down_sync(u32 mask, auto a, int n, int width = 32) { return from_lane(mask, a, lane() % width + n < width ? lane() + n : lane()); }
auto __shfl_xor_sync(u32 mask, auto a, int n) { return from_lane(mask, a, lane() ^ n); }
u32 lanes_with(u32 mask, u64 value, u64 wanted) {
    u32 found = 0, n = 0;
    for (u64 other : in_warp(mask, value)) found |= u32(other == wanted) << n++;
    return found & mask;
}
u32 __ballot_sync(u32 mask, bool vote) { return lanes_with(mask, vote, 1); }
u32 __match_any_sync(u32 mask, u64 a) { return lanes_with(mask, a, a); }
u32 __match_all_sync(u32 mask, u64 a, int *same) { return (*same = __match_any_sync(mask, a) == mask) ? mask : 0; }
int __any_sync(u32 mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
int __all_sync(u32 mask, bool vote) { return __ballot_sync(mask, vote) == mask; }
int __uni_sync(u32 mask, bool vote) { return __match_any_sync(mask, vote) == mask; }

std::mutex atomics_mutex;
#define ATOMIC(name, ...)                                                              \
    template <class T> T name(T *cell, std::type_identity_t<T> b, std::type_identity_t<T> c = 0) { \
        std::lock_guard lock(atomics_mutex);                                           \
        T a = *cell;                                                                   \
        *cell = __VA_ARGS__;                                                           \
        return a;                                                                      \
    }
ATOMIC(atomicAdd, a + b) ATOMIC(atomicSub, a - b) ATOMIC(atomicMin, min(a, b)) ATOMIC(atomicMax, max(a, b))
ATOMIC(atomicAnd, a & b) ATOMIC(atomicOr, a | b) ATOMIC(atomicXor, a ^ b) ATOMIC(atomicExch, b)
ATOMIC(atomicInc, a >= b ? 0 : a + 1) ATOMIC(atomicDec, a == 0 || a > b ? b : a - 1) ATOMIC(atomicCAS, a == b ? c : a)

// Mostly ordinary numbers, with the edges of the format and some arbitrary bits among them.
template <class T, class Bits> T some_number(std::mt19937_64 &random) {
    using Limits = std::numeric_limits<T>;
    const T edges[] = {0, 1, 0.5, 2.5, 3, 0x1p31, 0x1p63, 65520, Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::min(), Limits::denorm_min()};
    T sign = random() & 1 ? 1 : -1;
    switch (random() % 8) {
    case 0: case 1: return sign * edges[random() % std::size(edges)];
    case 2: return sign * std::bit_cast<T>(Bits(random()));
    case 3: return sign * std::bit_cast<T>(Bits(Bits(random()) >> 7));
    default: return sign * ldexp(T(random()), (int)(random() % 24) - 76);
    }
}

// Arguments: the file for the inputs, then a seed.
int main(int, char **argument) {
    static Inputs in;
    std::mt19937_64 random(atoi(argument[2]));
    const u64 edges[] = {0, 1, ~0ull, 1ull << 63, 1ull << 31, ~0u, ~0ull >> 1};
    for (int n = 0; n < 3; n++)
        for (int id = 0; id < THREADS; id++) {
            in.bits[n][id] = random() % 6 ? random() : edges[random() % std::size(edges)];
            in.f64[n][id] = some_number<double, u64>(random), in.f32[n][id] = some_number<float, u32>(random);
        }
    FILE *file = fopen(argument[1], "wb");
    fwrite(&in, sizeof in, 1, file), fclose(file);
    for (Kernel *kernel : Kernel::all) {
        std::vector<u64> out(SLOTS * THREADS);
        for (u32 block = 0; block < BLOCKS; block++) {
            std::vector<std::jthread> threads;
            for (u32 t = 0; t < BLOCK; t++)
                threads.emplace_back([&, t] { threadIdx.x = t, blockIdx.x = block, kernel->run(&in, out.data()); });
        }
        printf("%s", kernel->name);
        for (int slot = 0; slot < SLOTS; slot++) {
            u64 digest = 0;
            for (int id = 0; id < THREADS; id++) digest = std::rotl((digest ^ out[slot * THREADS + id]) * 0x9e3779b97f4a7c15, 29);
            printf(" %llx", digest >> 32);
        }
        printf("\n");
    }
}
