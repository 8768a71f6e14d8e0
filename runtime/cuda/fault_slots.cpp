#include "runtime/cuda/fault_slots.hpp"

#include <atomic>
#include <deque>
#include <mutex>

#include "runtime/cuda/stream.hpp"

namespace roikit::cuda {
namespace {

struct Pool {
  std::mutex mutex;
  std::deque<FaultSlot*> free;  // the one that has rested longest first
  std::uint64_t owners = 0;

  void add_slots() {
    constexpr std::size_t at_a_time = 256;
    void* memory = nullptr;
    while_capturing_too("cudaHostAlloc", [&] {
      return cudaHostAlloc(&memory, at_a_time * sizeof(FaultSlot),
                           cudaHostAllocMapped | cudaHostAllocPortable);
    });
    for (std::size_t i = 0; i < at_a_time; ++i)
      free.push_back(new (static_cast<FaultSlot*>(memory) + i) FaultSlot{});
  }
};

// It is never destroyed, since contexts may end after static objects do.
Pool& pool() {
  static Pool& only = *new Pool;
  return only;
}

}  // namespace

BorrowedFaultSlot::BorrowedFaultSlot() {
  const std::lock_guard lock(pool().mutex);
  if (pool().free.empty()) pool().add_slots();
  slot_ = pool().free.front();
  pool().free.pop_front();
  owner_ = ++pool().owners;
}

BorrowedFaultSlot::~BorrowedFaultSlot() {
  const std::lock_guard lock(pool().mutex);
  pool().free.push_back(slot_);
}

Fault BorrowedFaultSlot::take() {
  const std::atomic_ref kind(slot_->fault.kind);
  if (kind.load(std::memory_order_acquire) == Fault::none || slot_->owner != owner_) return {};
  const Fault fault = slot_->fault;
  kind.store(Fault::none, std::memory_order_release);
  return fault;
}

}  // namespace roikit::cuda
