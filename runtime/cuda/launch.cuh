// Launches kernels, and gives them typed, vector-wide access to tensors.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <type_traits>

#include "base/elements.hpp"
#include "runtime/cuda/stream.hpp"

namespace roikit::cuda {

constexpr int warp_size = 32;
constexpr unsigned whole_warp = 0xffffffff;
constexpr int default_shared_bytes = 48 << 10;
/// The most that a kernel declares beside dynamic memory.
constexpr int static_shared_bytes = 8 << 10;

struct Grid {
  int64_t blocks;  ///< Past `most_blocks`, a block takes several turns: see `for_blocks`.
  dim3 threads;
  int shared_bytes = 0;
  int64_t most_blocks = 1 << 30;
  int layers = 1;  ///< Copies of those blocks, along y.
  /// Its blocks may start while the kernel before still runs. Both must have an `Overlap`.
  bool overlaps = false;
};

/// Lets the next kernel start as soon as all of this one's blocks have, if it asks to. The two must
/// share nothing that either writes. One block outlasts the kernel before, so that whatever waits
/// for this kernel has waited for that one too. Before Hopper, kernels simply take turns.
struct Overlap {
  __device__ Overlap() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
  }
  __device__ ~Overlap() {
#if __CUDA_ARCH__ >= 900
    if (blockIdx.x == 0 && blockIdx.y == 0) asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  }
};

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), const Stream& stream, const Grid& grid,
            const Arguments&... arguments) {
  if (grid.blocks == 0) return;
  if (grid.shared_bytes > default_shared_bytes - static_shared_bytes) {
    // Always the same value, so that threads with different needs cannot undercut each other.
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               stream.shared_bytes() - static_shared_bytes),
          "cudaFuncSetAttribute");
  }
  cudaLaunchConfig_t config{};
  config.gridDim =
      dim3(static_cast<unsigned>(std::min(grid.blocks, grid.most_blocks)), grid.layers);
  config.blockDim = grid.threads;
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = stream.handle();
  // From this release on, a captured graph can hold such a launch.
  constexpr int first_runtime = 12030, first_generation = 9;
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  if (grid.overlaps && CUDART_VERSION >= first_runtime && stream.generation() >= first_generation) {
    config.attrs = &overlap;
    config.numAttrs = 1;
  }
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "a kernel's launch");
}

/// Calls `body(turn)` for this block's share of `turns`, with a barrier between two of them.
template <class Index, class Body>
__device__ void for_blocks(Index turns, Body body) {
  for (Index turn = blockIdx.x; turn < turns; turn += gridDim.x) {
    if (turn != blockIdx.x) __syncthreads();
    body(turn);
  }
}

/// Calls `body(item)` for this thread's share of `items`.
template <class Body>
__device__ void for_threads(int64_t items, Body body) {
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < items;
       i += int64_t{gridDim.x} * blockDim.x)
    body(i);
}

__device__ inline int block_threads() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline int thread_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

/// `steps * step_bytes` further on, in one instruction. From C++ the compiler makes up to eight.
template <class T>
__device__ T* advanced(T* from, unsigned steps, unsigned step_bytes) {
  T* to = nullptr;
  asm("mad.wide.u32 %0, %1, %2, %3;" : "=l"(to) : "r"(steps), "r"(step_bytes), "l"(from));
  return to;
}

template <class T>
__device__ T* dynamic_shared(int offset = 0) {
  extern __shared__ __align__(16) unsigned char shared_memory[];
  return reinterpret_cast<T*>(shared_memory + offset);
}

/// Calls `body` with a value of the element type, which is one of `all_precisions`.
#pragma nv_exec_check_disable
template <class Body>
__host__ __device__ void with_type(DataType type, Body body) {
  switch (type) {
    case DataType::f32: return body(float());
    case DataType::f16: return body(__half());
    case DataType::bf16: return body(__nv_bfloat16());
    case DataType::i32:
    case DataType::i64:
    case DataType::u8:
    case DataType::boolean:
    case DataType::f64: break;  // no CUDA descriptor has these as its precision
  }
}

template <class T>
constexpr int full_pack = 16 / sizeof(T);

inline bool is_pack_aligned(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
}

/// What an element moves as. Before 12.2, CUDA has no `__ldg` or `__stcs` of bf16 for sm_75.
template <class T>
using ElementBits = std::conditional_t<sizeof(T) == 2, unsigned short, T>;

/// Reads memory that the kernel does not write.
template <class T>
__device__ T read_only(const T* at) {
  const auto bits = __ldg(reinterpret_cast<const ElementBits<T>*>(at));
  return *reinterpret_cast<const T*>(&bits);
}

/// N elements that move in one instruction: one, or 16 bytes of them.
template <class T, int N>
struct Pack {
  using Bits = std::conditional_t<N == 1, ElementBits<T>, uint4>;
  Bits bits;

  /// For memory that the kernel does not write.
  static __device__ Pack read(const T* at) { return {__ldg(reinterpret_cast<const Bits*>(at))}; }
  static __device__ Pack load(const T* at) { return {*reinterpret_cast<const Bits*>(at)}; }
  /// Output is not read again soon, so it is the first to leave the cache.
  __device__ void store(T* at) const { __stcs(reinterpret_cast<Bits*>(at), bits); }

  static __device__ Pack of(const float (&values)[N]) {
    alignas(16) T elements[N];
#pragma unroll
    for (int i = 0; i < N; ++i) elements[i] = T(values[i]);
    return {*reinterpret_cast<Bits*>(elements)};
  }

  __device__ float operator[](int i) const {
    if constexpr (N > 1 && std::is_same_v<T, __nv_bfloat16>) {
      const unsigned pair = reinterpret_cast<const unsigned*>(&bits)[i / 2];
      return __uint_as_float(i % 2 == 0 ? pair << 16 : pair & 0xffff0000);
    } else {
      return static_cast<float>(reinterpret_cast<const T*>(&bits)[i]);
    }
  }
};

}  // namespace roikit::cuda
