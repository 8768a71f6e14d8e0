#include "python/core/contexts.hpp"

#include <atomic>
#include <map>
#include <optional>

#include "python/core/exit_gate.hpp"

namespace roikit::python {
namespace {

std::atomic<bool> used_threads{false}, forked_from_threads{false};

}  // namespace

Context& cpu_context(int threads) {
  if (forked_from_threads) threads = 1;
  struct Own {
    int threads = -1;
    std::unique_ptr<Context> context;
    ~Own() { drop(); }
    // Destroying an arena would enter TBB.
    void drop() {
      if (forked_from_threads && threads != 1) std::ignore = context.release();
    }
  };
  thread_local Own own;
  if (own.context == nullptr || own.threads != threads) {
    auto fresh = std::make_unique<Context>(lone_cpu_context(threads));
    own.drop();
    own.context = std::move(fresh);
    own.threads = threads;
  }
  return *own.context;
}

Context lone_cpu_context(int threads) {
  if (forked_from_threads) threads = 1;
  if (threads != 1) used_threads = true;
  return threads == 0 ? Context() : Context::with_threads(threads);
}

CudaContext::CudaContext(int device, std::uintptr_t stream) {
  static std::mutex mutex;
  // They are never destroyed: at exit the CUDA runtime may be gone first.
  static auto& contexts = *new std::map<int, Context>;
  lock_ = std::unique_lock(mutex);
  auto found = contexts.find(device);
  if (found == contexts.end()) found = contexts.emplace(device, Context::for_cuda()).first;
  context_ = &found->second;
  context_->use_stream(
      reinterpret_cast<CUstream_st*>(stream));  // NOLINT(performance-no-int-to-ptr)
}

void after_fork() {
  forked_from_threads = used_threads.load();
  ExitGate::after_fork();
}

}  // namespace roikit::python
