#include "tests/support/run.hpp"

#include "src/cases/trial.hpp"
#include "tests/support/allocations.hpp"

namespace roikit::test {

std::vector<Tensor> run(const Node& node, const PrimitiveDesc& desc, const Inputs& inputs,
                        int threads, Guard guard) {
  if (desc.device != Device::cpu) {
    cases::Trial trial(node, desc, inputs, 1);
    trial.run();
    return trial.outputs();
  }
  const Primitive primitive = node.create(desc);
  std::vector<Guarded> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    cases::poison_padding(buffers.emplace_back(
        converted(inputs[i], desc.inputs[i].type, desc.inputs[i].layout), guard));
  }
  const std::vector<TensorView> in(buffers.begin(), buffers.end());
  std::vector<Guarded> outputs;
  for (std::size_t i = 0; i < desc.outputs.size(); ++i) {
    outputs.emplace_back(primitive.output_desc(i, in), guard);
  }
  // A loop that runs backwards on one thread shows any reliance on the order of tasks.
  Context context = threads <= 2 ? Context::with_threads(threads)
                                 : Context::with_executor(
                                       [](int count, Task task) {
                                         while (count-- > 0) task(count);
                                       },
                                       threads);
  const std::size_t bytes = primitive.scratch_bytes(context, in);
  const Guarded scratch({{static_cast<int64_t>(bytes + 1) / 2}, DataType::f16}, guard);
  context.use_scratch(scratch.data(), bytes);
  const std::vector<TensorView> out(outputs.begin(), outputs.end());
  const int allocations = allocations_of([&] { primitive.execute(context, in, out); });
  if (threads == 1) {
    EXPECT_EQ(allocations, 0) << cases::describe(desc);
  }
  std::vector<Tensor> results;
  results.reserve(outputs.size());
  for (const Guarded& output : outputs) results.push_back(output.copy());
  return results;
}

}  // namespace roikit::test
