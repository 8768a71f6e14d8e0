#include "nodes/pooling/vote.hpp"

#include "runtime/backend.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

DataType type_of_bins(DataType precision) {
  return precision == DataType::f64 ? DataType::f64 : DataType::f32;
}

class VotingKernel final : public Kernel {
 public:
  explicit VotingKernel(std::unique_ptr<PoolKernel> pooling) : pooling_(std::move(pooling)) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    return bytes_of_bins(pooling_->signature().problem(inputs)) +
           pooling_->scratch_bytes(inputs, threads);
  }
  void check_values(Views inputs) const override { pooling_->check_values(inputs); }

  void execute(const Call& call) const override {
    PoolProblem p = pooling_->signature().problem(call.inputs, call.outputs);
    const Vote vote{.bins = call.scratch,
                    .bin_type = type_of_bins(p.type),
                    .bin_count = pooling_->signature().shape.bin_count(),
                    .y = p.y,
                    .type = p.out_type,
                    .depth = p.depth,
                    .stored_depth = padded_channels(p.out_layout, p.depth)};
    p.y = call.scratch;
    p.out_type = vote.bin_type;
    p.out_layout = Layout::ncsp;
    Call pooling = call;
    pooling.scratch += bytes_of_bins(p);
    pooling_->run(pooling, p);
    if (call.context.device() == Device::cpu) {
      const auto bins = static_cast<double>(p.boxes * p.depth) * vote.bin_count;  // a cycle each
      parallel_ranges(call, p.boxes, bins, [&](int64_t first, int64_t last) {
        for (int64_t row = first; row < last; ++row) {
          for (int64_t d = 0; d < vote.stored_depth; ++d) vote.cast(row, d);
        }
      });
    } else if constexpr (with_cuda) {
      vote_on_cuda(call, vote, p.boxes);
    }
  }

 private:
  std::size_t bytes_of_bins(const PoolProblem& p) const {
    const TensorDesc bins{{p.boxes, p.depth, pooling_->signature().shape.bin_count()},
                          type_of_bins(p.type)};
    return round_up(static_cast<int64_t>(bins.bytes()), cache_line);
  }

  std::unique_ptr<PoolKernel> pooling_;
};

}  // namespace

PrimitiveDesc before_vote(PrimitiveDesc desc) {
  desc.out_layout = Layout::ncsp;
  desc.outputs[0] = {type_of_bins(desc.precision), Layout::ncsp, desc.device};
  return desc;
}

std::unique_ptr<Kernel> with_vote(std::unique_ptr<Kernel> pooling) {
  return std::make_unique<VotingKernel>(
      std::unique_ptr<PoolKernel>(static_cast<PoolKernel*>(pooling.release())));
}

}  // namespace roikit
