#include "python/core/contexts.hpp"

#include <algorithm>
#include <atomic>
#include <deque>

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

std::shared_ptr<Context> cuda_context(int device, std::uintptr_t stream, int threads) {
  struct Entry {
    int device;
    std::uintptr_t stream;
    std::shared_ptr<Context> context;
    int host_threads = -1;
  };
  // PyTorch has at most 128 streams on a device. This bounds a program that keeps making others.
  constexpr std::size_t most = 1024;
  thread_local std::deque<Entry> entries;
  auto found = std::ranges::find_if(
      entries, [&](const Entry& one) { return one.device == device && one.stream == stream; });
  if (found == entries.end()) {
    if (entries.size() == most) entries.pop_back();
    auto* const handle =
        reinterpret_cast<CUstream_st*>(stream);  // NOLINT(performance-no-int-to-ptr)
    entries.push_front({device, stream, std::make_shared<Context>(Context::for_cuda(handle))});
    found = entries.begin();
  }
  if (found->host_threads != threads) {
    found->context->host() = lone_cpu_context(threads);
    found->host_threads = threads;
  }
  return found->context;
}

void after_fork() {
  forked_from_threads = used_threads.load();
  ExitGate::after_fork();
}

}  // namespace roikit::python
