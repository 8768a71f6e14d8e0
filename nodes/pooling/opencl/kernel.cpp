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

// The host's number for each element type, as `type_f32` and so on.
std::string type_numbers() {
  std::string text;
  for (const DataType type : all_types)
    text += fmt::format("#define type_{} {}\n", name(type), static_cast<int>(type));
  return text;
}

// As in kernels.cl.
struct Problem {
  std::array<cl_long, 4> in, out;
  cl_long batch, channels, stored_channels, boxes, label;
  DataType type, rois_type;
  cl_int index_type;
  BadIndex bad_index;
  std::array<cl_int, 2> count_types;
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
        scale_(definition.in_f32.scale),
        rule_(rule.begin(), rule.end()),
        source_(fmt::format("{}#define X_IS_IMAGE {:d}\n#define ROIS_IS_IMAGE {:d}\n{}{}{}",
                            type_numbers(), desc.layout == Layout::rgba,
                            desc.inputs[1].layout == Layout::rgba, before_operator, source,
                            after_operator)) {}

  void execute(const Call& call) const override {
    auto& queue = static_cast<Queue&>(*state_of(call.context).backend);
    const PoolProblem p = signature_.problem(call.inputs, call.outputs);
    if (p.boxes == 0) return;
    const TensorView &x = call.inputs[0], &rois = call.inputs[1], &y = call.outputs[0];
    cl_mem x_memory = queue.memory_of(x, "x"), y_memory = queue.memory_of(y, "y");
    cl_mem boxes = queue.memory_of(rois, "rois"), status = queue.status();
    cl_mem indices = p.index_first ? status : queue.memory_of(call.inputs[2], "batch_indices");
    // A kernel must be given some buffer for each argument, though it may not read it.
    std::array<cl_mem, 2> counts{status, status};
    std::array<cl_int, 2> count_types{-1, -1};
    for (int i = 0; i < p.counts.size; ++i) {
      const Count& count = p.counts.counts[i];
      counts.at(i) = queue.memory_of({count.data, {{1}, count.type}}, "a count");
      count_types.at(i) = static_cast<cl_int>(count.type);
    }
    const PoolShape& shape = signature_.shape;
    const Problem problem{.in = strides_of(x),
                          .out = strides_of(y),
                          .batch = p.batch,
                          .channels = p.channels,
                          .stored_channels = padded_channels(y.layout(), p.channels),
                          .boxes = p.boxes,
                          .label = queue.label_id(label_),
                          .type = p.type,
                          .rois_type = rois.type(),
                          .index_type = p.index_first ? -1 : static_cast<cl_int>(p.index_type),
                          .bad_index = p.bad_index,
                          .count_types = count_types,
                          .reduce = shape.reduce,
                          .height = p.pixels[axis_y],
                          .width = p.pixels[axis_x],
                          .rows = shape.bins[axis_y],
                          .columns = shape.bins[axis_x],
                          .rois_height = static_cast<cl_int>(rois.shape()[2]),
                          .rois_width = static_cast<cl_int>(rois.shape()[3]),
                          .scale = scale_,
                          .lowest = shape.lowest};

    cl_kernel find = queue.kernel(source_, "find_live_rows"), pool = queue.kernel(source_, "pool");
    set_arguments(find, problem, boxes, indices, status, counts[0], counts[1]);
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
