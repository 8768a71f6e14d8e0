// Places in pinned host memory where kernels record a bad value, and the host reads it with no
// wait.
//
// Pinning memory takes most of a millisecond, and freeing it waits for the whole device. So slots
// are pinned by the hundred and never freed: a context borrows one, and hands it back when it ends.
// Its last kernels, or a captured graph, may write there later still. Each record therefore names
// its owner, and a slot's next owner passes over what is not its own.
#pragma once

#include "base/fault.hpp"

namespace roikit::cuda {

struct alignas(64) FaultSlot {
  Fault fault;
  std::uint64_t owner;
};

/// What a kernel is given to record a fault with.
struct FaultRecord {
  FaultSlot* slot;
  std::uint64_t owner;
  std::int64_t label;

#ifdef __CUDACC__
  /// For one thread of a kernel. An earlier fault of the same owner stays.
  __device__ void write(const Fault& found) const {
    volatile FaultSlot& shared = *slot;
    if (shared.fault.kind != Fault::none && shared.owner >= owner) return;
    shared.fault.kind = Fault::none;
    __threadfence_system();
    shared.fault.row = found.row;
    shared.fault.value = found.value;
    shared.fault.limit = found.limit;
    shared.fault.label = label;
    shared.owner = owner;
    __threadfence_system();  // the host takes the kind as the sign that the rest is there
    shared.fault.kind = found.kind;
  }
#endif
};

class BorrowedFaultSlot {
 public:
  BorrowedFaultSlot();
  BorrowedFaultSlot(const BorrowedFaultSlot&) = delete;
  BorrowedFaultSlot& operator=(const BorrowedFaultSlot&) = delete;
  ~BorrowedFaultSlot();

  FaultRecord record(std::int64_t label) const { return {slot_, owner_, label}; }
  /// Returns and clears this owner's fault, if there is one.
  Fault take();

 private:
  FaultSlot* slot_;
  std::uint64_t owner_;  // later owners have higher numbers
};

}  // namespace roikit::cuda
