// PairwiseIou's CUDA kernel. A block fills a tile of one image's matrix: the rows' boxes wait in
// shared memory, and each thread has one column's box in its registers.
#include "nodes/selection/pairwise_iou/counts.cuh"

namespace roikit::pairwise_iou {
namespace {

// With this many rows, reading a column's box is a small part of a thread's work.
constexpr int tile_rows = 32, tile_columns = 128;

struct Matrices {
  BoxLists first, second;
  int64_t down, across, tiles;  // tiles along an image's two sides, and in all
  float* out;
};

template <Metric metric>
__global__ void fill(const Matrices m, const PairwiseIouParams p, const cuda::FaultRecord record) {
  __shared__ Box<float> boxes[tile_rows];
  cuda::for_blocks(m.tiles, [&](int64_t tile) {
    const int64_t image = tile / (m.down * m.across), top = tile / m.across % m.down * tile_rows;
    const int64_t column = tile % m.across * tile_columns + threadIdx.x;
    const int64_t valid_rows = checked_count(m.first, image, record) - top;
    const bool is_valid_column = column < checked_count(m.second, image, record);
    const auto rows = static_cast<int>(min(int64_t{tile_rows}, m.first.length - top));
    if (threadIdx.x < rows) boxes[threadIdx.x] = m.first.at<float>(image, top + threadIdx.x, p);
    __syncthreads();
    if (column >= m.second.length) return;
    const Box<float> own = m.second.at<float>(image, column, p);
    float* out = m.out + (image * m.first.length + top) * m.second.length + column;
    for (int i = 0; i < rows; ++i, out += m.second.length) {
      const float value = overlap<metric>(boxes[i], own, static_cast<float>(p.eps));
      *out = is_valid_column && i < valid_rows ? value : 0;
    }
  });
}

class OnCuda final : public Kernel {
 public:
  OnCuda(const PairwiseIouParams& params, std::string label)
      : p_(params), label_(std::move(label)) {}

  void execute(const Call& call) const override {
    const int64_t pairs = call.outputs[0].shape().elements();
    if (pairs == 0) return;
    cuda::Stream& stream = cuda::Stream::of(call);
    stream.report_as(label_);
    Matrices m{.first = BoxLists::of(call.inputs[0]),
               .second = BoxLists::of(call.inputs[1]),
               .out = call.outputs[0].data<float>()};
    m.down = ceil_div(m.first.length, tile_rows);
    m.across = ceil_div(m.second.length, tile_columns);
    m.tiles = pairs / (m.first.length * m.second.length) * m.down * m.across;
    with_metric(p_.metric, [&](auto metric) {
      cuda::launch(fill<decltype(metric)::value>, stream, {m.tiles, tile_columns}, m, p_,
                   stream.fault_record());
    });
  }

 private:
  PairwiseIouParams p_;
  std::string label_;
};

}  // namespace

std::unique_ptr<Kernel> make_cuda_kernel(const PairwiseIouParams& params,
                                         const std::string& label) {
  return std::make_unique<OnCuda>(params, label);
}

}  // namespace roikit::pairwise_iou
