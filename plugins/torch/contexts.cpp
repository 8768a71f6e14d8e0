#include "plugins/torch/contexts.hpp"

#include <map>
#include <optional>

#include "base/fail.hpp"

namespace roikit::torch {
namespace {

void on_torchs_threads(int count, Task task) {
  const LoopBody body = [](std::int64_t first, std::int64_t end, void* data) {
    for (std::int64_t i = first; i < end; ++i) (*static_cast<Task*>(data))(static_cast<int>(i));
  };
  check(abi().torch_parallel_for(0, count, 1, body, &task), "run a parallel loop");
}

using StreamKey = std::pair<int, void*>;
thread_local std::map<StreamKey, Context> cuda_contexts;

StreamKey current_stream(int gpu) {
  void* stream = nullptr;
  check(abi().aoti_torch_get_current_cuda_stream(gpu, &stream), "give its stream");
  return {gpu, stream};
}

}  // namespace

void synchronize(int gpu) {
  if (cuda_contexts.empty()) return;
  if (const auto found = cuda_contexts.find(current_stream(gpu)); found != cuda_contexts.end())
    found->second.synchronize();
}

Context& cpu_context() {
  std::uint32_t threads = 1;
  check(abi().torch_get_num_threads(&threads), "count its threads");
  thread_local std::optional<Context> own;
  if (!own || own->threads() != static_cast<int>(threads))
    own = Context::with_executor(on_torchs_threads, static_cast<int>(threads));
  return *own;
}

OnGpu::OnGpu(int gpu)
    : guard_(nullptr, abi().aoti_torch_delete_cuda_guard),
      scratch_(nullptr, abi().aoti_torch_cuda_caching_allocator_raw_delete) {
  // A PyTorch for AMD's GPUs calls them CUDA too.
  if (abi().aoti_torch_create_cuda_guard == nullptr)
    fail_as(ErrorKind::unsupported, "this PyTorch is not built for NVIDIA's CUDA");
  CUDAGuardOpaque* guard = nullptr;
  check(abi().aoti_torch_create_cuda_guard(gpu, &guard), "select a GPU");
  guard_.reset(guard);

  // PyTorch has at most 128 streams on a device. This bounds a program that keeps making others.
  constexpr std::size_t most = 1024;
  const StreamKey key = current_stream(gpu);
  auto found = cuda_contexts.find(key);
  if (found == cuda_contexts.end()) {
    if (cuda_contexts.size() == most) cuda_contexts.clear();
    found =
        cuda_contexts.emplace(key, Context::for_cuda(static_cast<CUstream_st*>(key.second))).first;
  }
  context_ = &found->second;
}

void OnGpu::lend_scratch(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0 && abi().aoti_torch_cuda_caching_allocator_raw_alloc(bytes, &memory) != 0) {
    fail_as(ErrorKind::out_of_memory,
            "CUDA out of memory: PyTorch could not allocate {} bytes of scratch", bytes);
  }
  scratch_.reset(memory);
  context_->use_scratch(memory, bytes);
}

}  // namespace roikit::torch
