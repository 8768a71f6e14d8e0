// A fixture with a CUDA stream of its own.
#pragma once

#include "base/types.hpp"
#include "perf/cases/compare.hpp"
#include "runtime/cuda/stream.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    require({"cuda", Device::cuda, Isa::ref});
    if (IsSkipped() || HasFailure()) return;
    cuda::check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
    context = Context::for_cuda(stream);
  }
  void TearDown() override {
    if (stream != nullptr) cudaStreamDestroy(stream);
  }

  /// It starts `skew` elements into its allocation.
  static Tensor allocated(const TensorDesc& desc, std::size_t skew = 0) {
    void* memory = nullptr;
    cuda::check(cudaMalloc(&memory, desc.bytes() + skew * size_of(desc.type)), "cudaMalloc");
    return {desc,
            {std::shared_ptr<void>(memory, cudaFree),
             static_cast<char*>(memory) + skew * size_of(desc.type)}};
  }
  Tensor uploaded(const TensorView& host, std::size_t skew = 0) {
    return copied(host, allocated(host.desc(), skew));
  }
  Tensor downloaded(const TensorView& device) { return copied(device, Tensor(device.desc())); }

  /// Captures what `enqueue` does, with allocation and waiting forbidden, and replays it twice.
  void capture_and_replay(const std::function<void()>& enqueue) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    cuda::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin capture");
    enqueue();
    cuda::check(cudaStreamEndCapture(stream, &graph), "end capture");
    cuda::check(cudaGraphInstantiate(&replay, graph), "instantiate");
    for (int i = 0; i < 2; ++i) cuda::check(cudaGraphLaunch(replay, stream), "replay");
    context.synchronize();
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
  }

  /// A node's very first call, on lent scratch, gives the reference's answer from a CUDA graph.
  void check_captured(const Node& node, const Inputs& inputs) {
    const Primitive primitive = node.prepare(cases::descs_of(inputs), context);
    Inputs held, outputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      held.push_back(primitive.desc().inputs[i].device == Device::cpu ? inputs[i]
                                                                      : uploaded(inputs[i]));
    }
    const std::vector<TensorView> in(held.begin(), held.end());
    for (std::size_t i = 0; i < primitive.desc().outputs.size(); ++i)
      outputs.push_back(uploaded(Guarded(primitive.output_desc(i, in))));
    const Tensor scratch =
        allocated({{static_cast<int64_t>(primitive.scratch_bytes(context, in) / 4 + 1)}});
    context.use_scratch(scratch.data(), scratch.desc().bytes());
    capture_and_replay([&] {
      primitive.execute(context, in, std::vector<TensorView>(outputs.begin(), outputs.end()));
    });
    context.use_scratch(nullptr, 0);
    for (Tensor& output : outputs) output = downloaded(output);
    EXPECT_EQ(cases::difference(outputs, cases::reference_outputs(node, inputs, DataType::f32, 0),
                                {2e-5, 1e-5}),
              "")
        << node.op();
  }

  cudaStream_t stream = nullptr;
  Context context;

 private:
  Tensor copied(const TensorView& from, const Tensor& to) {
    cuda::check(
        cudaMemcpyAsync(to.data(), from.data(), to.desc().bytes(), cudaMemcpyDefault, stream),
        "cudaMemcpyAsync");
    context.synchronize();
    return to;
  }
};

}  // namespace roikit::test
