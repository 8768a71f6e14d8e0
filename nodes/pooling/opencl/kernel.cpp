// The host's side of OpenCL pooling.
#include <fmt/core.h>

#include "nodes/pooling/node.hpp"
#include "runtime/context.hpp"
#include "runtime/opencl/queue.hpp"

namespace roikit {
namespace opencl {
namespace {

constexpr std::string_view before_operator =
#include "embedded/nodes/pooling/opencl/prelude.cl"

#include "embedded/nodes/pooling/axis.h"
#include "embedded/nodes/pooling/opencl/map.cl"
    ;
constexpr std::string_view after_operator =
#include "embedded/nodes/pooling/opencl/kernels.cl"
    ;

// As in kernels.cl.
struct Problem {
  std::array<cl_long, 4> in, out;
  cl_long batch, channels, stored_channels, boxes, label;
  DataType type, rois_type;
  cl_int index_type;
  BadIndex bad_index;
  cl_int counted;
  jit::Reduce reduce;
  cl_int height, width, rows, columns, rois_height, rois_width;
  cl_float scale, lowest;
};

std::array<cl_long, 4> strides_of(const TensorView& map) {
  const Strides strides = Strides::of(map.desc());
  return {strides.image, strides.block, strides.pixel, strides.block_bits};
}

template <class... Arguments>
void set_arguments(cl_kernel kernel, const Arguments&... arguments) {
  cl_uint index = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles go by value
  (check(ROIKIT_CL(clSetKernelArg)(kernel, index++, sizeof arguments, &arguments),
         "clSetKernelArg"),
   ...);
}

class Pool final : public Kernel {
 public:
  Pool(const PoolDefinition& definition, std::string_view source, std::span<const std::byte> rule,
       const PrimitiveDesc& desc)
      : signature_(definition.signature),
        label_(definition.label),
        scale_(definition.planner->scale),
        rule_(rule.begin(), rule.end()),
        source_(fmt::format("#define X_IS_IMAGE {:d}\n#define ROIS_IS_IMAGE {:d}\n{}{}{}",
                            desc.layout == Layout::rgba, desc.inputs[1].layout == Layout::rgba,
                            before_operator, source, after_operator)) {}

  void execute(const Call& call) const override {
    auto& queue = static_cast<Queue&>(*call.context.state().backend);
    const PoolProblem p = signature_.problem(call.inputs, call.outputs);
    if (p.boxes == 0) return;
    const TensorView &x = call.inputs[0], &rois = call.inputs[1], &y = call.outputs[0];
    cl_mem x_memory = queue.memory_of(x, "x"), y_memory = queue.memory_of(y, "y");
    cl_mem boxes = queue.memory_of(rois, "rois"), status = queue.status();
    cl_mem indices = p.index_first ? status : queue.memory_of(call.inputs[2], "batch_indices");
    cl_mem count =
        p.count == nullptr ? status : queue.memory_of({p.count, {1}}, "the count of rois");
    const PoolShape& shape = signature_.shape;
    const Problem problem{strides_of(x),
                          strides_of(y),
                          p.batch,
                          p.channels,
                          padded_channels(y.layout(), p.channels),
                          p.boxes,
                          queue.label_id(label_),
                          p.type,
                          rois.type(),
                          p.index_first ? -1 : static_cast<cl_int>(p.index_type),
                          p.bad_index,
                          p.count == nullptr ? 0 : 1,
                          shape.reduce,
                          p.pixels[axis_y],
                          p.pixels[axis_x],
                          shape.bins[axis_y],
                          shape.bins[axis_x],
                          static_cast<cl_int>(rois.shape()[2]),
                          static_cast<cl_int>(rois.shape()[3]),
                          scale_,
                          shape.lowest};

    cl_kernel find = queue.kernel(source_, "find_live_rows"), pool = queue.kernel(source_, "pool");
    set_arguments(find, problem, boxes, indices, status, count);
    set_arguments(pool, problem, boxes, indices, status, x_memory, y_memory);
    ROIKIT_CL_CALL(clSetKernelArg, pool, 6, rule_.size(), rule_.data());
    constexpr std::size_t one = 1, usual_group = 64;  // a whole number of warps on every GPU
    const std::size_t group = std::min(usual_group, queue.largest_group(pool));
    const auto items = static_cast<std::size_t>(
        round_up(p.boxes * ceil_div(problem.stored_channels, 4) * shape.bin_count(),
                 static_cast<int64_t>(group)));
    ROIKIT_CL_CALL(clEnqueueNDRangeKernel, queue.handle(), find, 1, nullptr, &one, &one, 0, nullptr,
                   nullptr);
    ROIKIT_CL_CALL(clEnqueueNDRangeKernel, queue.handle(), pool, 1, nullptr, &items, &group, 0,
                   nullptr, nullptr);
  }

 private:
  PoolSignature signature_;
  std::string label_;
  float scale_;
  std::vector<std::byte> rule_;
  std::string source_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Kernel> make_opencl_pool(const PoolDefinition& definition, std::string_view source,
                                         std::span<const std::byte> rule,
                                         const PrimitiveDesc& desc) {
  return std::make_unique<opencl::Pool>(definition, source, rule, desc);
}

}  // namespace roikit
