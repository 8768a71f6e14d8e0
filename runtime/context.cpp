#include "runtime/context.hpp"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/arithmetic.hpp"
#include "base/memory.hpp"
#include "jit/float_mode.hpp"

namespace roikit {
namespace {

constexpr int max_threads = 4096;

void check_threads(int threads) {
  if (threads < 1 || threads > max_threads) {
    fail("threads is {}; must be in [1, {}]", threads, max_threads);
  }
}

// TBB does not survive running out of memory while it starts: it spins for ever, or ends the
// process. So until it has run a loop, it is entered only if there is room for it.
class TbbStart {
 public:
  static bool can_ask() { return asked_ || (asked_ = has_room()); }
  static bool can_run() { return ran_ || (ran_ = has_room()); }

 private:
  static bool has_room() {
    // Its allocator takes 1 MiB at a time, and a worker has a stack of 4 MiB.
    constexpr std::size_t to_start = std::size_t{16} << 20, a_worker = std::size_t{6} << 20;
    const std::size_t bytes = to_start + a_worker * std::thread::hardware_concurrency();
    void* room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && munmap(room, bytes) == 0;
  }

  static inline std::atomic<bool> asked_{false}, ran_{false};
};

void run_in_turn(int count, Task task) {
  for (int i = 0; i < count; ++i) task(i);
}

// Isolation stops a waiting thread from taking up a task of the host's, which might use the same
// thread-local context.
void run_in_this_arena(int count, Task task) {
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, count, task); });
}

Context on_device(Device device, void* queue) {
  Context context = Context::with_threads(1);
  state_of(context).backend = make_backend(device, queue);
  state_of(context).device = device;
  state_of(context).host = std::make_unique<Context>();
  return context;
}

}  // namespace

Context::Context() : state_(std::make_unique<State>()) {}
Context::Context(Context&&) noexcept = default;
Context& Context::operator=(Context&&) noexcept = default;
Context::~Context() = default;

Context Context::with_threads(int threads) {
  check_threads(threads);
  if (threads == 1 || !TbbStart::can_ask()) {
    Context context;
    context.state_->threads = 1;
    return context;
  }
  // TBB would not give more threads than there are cores, and warns if it is asked to.
  const auto arena =
      std::make_shared<tbb::task_arena>(std::min(threads, tbb::info::default_concurrency()));
  return with_executor(
      [arena](int count, Task task) {
        if (!TbbStart::can_run()) return run_in_turn(count, task);
        arena->execute([&] { run_in_this_arena(count, task); });
      },
      arena->max_concurrency());
}

Context Context::with_executor(ParallelFor parallel_for, int threads, EnterPool enter) {
  check_threads(threads);
  if (!parallel_for) fail("parallel_for is empty; must be a function");
  Context context;
  context.state_->threads = threads;
  context.state_->parallel_for = std::move(parallel_for);
  context.state_->enter = std::move(enter);
  return context;
}

Context Context::for_cuda(CUstream_st* stream) { return on_device(Device::cuda, stream); }
Context Context::for_opencl(_cl_command_queue* queue) { return on_device(Device::opencl, queue); }

void Context::synchronize() {
  if (state_->backend) state_->backend->synchronize();
}

Context& Context::host() { return state_->host ? *state_->host : *this; }

Device Context::device() const { return state_->device; }

int Context::threads() const {
  if (state_->threads > 0) return state_->threads;
  return TbbStart::can_ask() ? tbb::this_task_arena::max_concurrency() : 1;
}

void Context::use_scratch(void* memory, std::size_t bytes) {
  state_->lent_scratch = {static_cast<std::byte*>(memory), memory == nullptr ? 0 : bytes};
}

void Context::trim() {
  State& state = *state_;
  // A GPU's queue may still be using its scratch.
  if (state.backend || state.own_scratch.size() <= State::with_alignment(state.usual_bytes)) return;
  state.own_scratch = {};
  state.allocations.clear();
}

void Context::use_stream(CUstream_st* stream) {
  if (device() != Device::cuda)
    fail("the context is for device {}; only one for cuda takes a stream", name(device()));
  state_->backend->use_stream(stream);
}

void Context::parallel_for(int count, Task task) {
  if (count <= 1 || state_->threads == 1) return run_in_turn(count, task);
  if (state_->parallel_for) return state_->parallel_for(count, task);
  if (!TbbStart::can_run()) return run_in_turn(count, task);
  run_in_this_arena(count, task);
}

void Context::State::run_in_pool(const std::function<void()>& work) const {
  std::exception_ptr failure;
  auto guarded = [&] {
    const DefaultFloatMode mode;  // a pool may bring a mode of its own
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
  };
  enter({[](void* data, int /*index*/) { (*static_cast<decltype(guarded)*>(data))(); }, &guarded});
  if (failure) std::rethrow_exception(failure);
}

std::size_t Context::State::with_alignment(std::size_t bytes) {
  return bytes == 0 ? 0 : bytes + cache_line - 1;
}

void Context::State::grow(std::size_t bytes) {
  if (bytes <= own_scratch.size()) return;
  // Work in a GPU's queue, or in a captured graph, may still use the old memory. Doubling bounds
  // what is kept for that.
  if (backend) bytes = std::max(bytes, 2 * own_scratch.size());
  own_scratch = {};
  if (!backend) allocations.clear();
  allocations.push_back(backend ? backend->allocate_bytes(bytes) : allocate(bytes));
  own_scratch = {static_cast<std::byte*>(allocations.back().get()), bytes};
}

std::byte* Context::State::reserve(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const bool lent = lent_scratch.data() != nullptr;
  if (lent && with_alignment(bytes) > lent_scratch.size()) {
    fail("the context was lent {} bytes of scratch; this call needs {}", lent_scratch.size(),
         with_alignment(bytes));
  }
  if (!lent) grow(with_alignment(bytes));
  std::byte* start = (lent ? lent_scratch : own_scratch).data();
  return start + -reinterpret_cast<std::uintptr_t>(start) % cache_line;
}

}  // namespace roikit
