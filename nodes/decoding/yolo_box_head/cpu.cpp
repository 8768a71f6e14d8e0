// YoloBoxHead on the CPU: the reference, and the driver of the element-wise kernel.
#include <cmath>

#include "base/elements.hpp"
#include "jit/activation.hpp"
#include "jit/x86/stream.hpp"
#include "layouts/strides.hpp"
#include "nodes/decoding/yolo_box_head/yolo_box_head.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

using jit::Activation;

class ReferenceHead final : public Kernel {
 public:
  explicit ReferenceHead(int fields) : fields_(fields) {}

  void execute(const Call& call) const override {
    const TensorView &x = call.inputs[0], &y = call.outputs[0];
    const Shape& shape = x.shape();
    const Strides strides = Strides::of(x.desc());
    const int64_t channels = padded_channels(x.layout(), shape[1]);
    const double cycles = 30.0 * static_cast<double>(shape.elements());
    parallel_ranges(call, shape[0] * channels, cycles, [&](int64_t first, int64_t last) {
      for (int64_t plane = first; plane < last; ++plane) {
        const int64_t c = plane % channels;
        for (int64_t pixel = 0; pixel < shape[2] * shape[3]; ++pixel) {
          const int64_t at = strides.at(plane / channels, c, pixel);
          const double v = load_real<double>(x.data(), x.type(), at);
          const double value =
              is_size_field(static_cast<int>(c % fields_)) ? std::exp(v) : 1 / (1 + std::exp(-v));
          // Lower precisions go by way of f32, as in the fast path.
          const double stored = y.type() == DataType::f64 ? value : static_cast<float>(value);
          store_real<double>(y.data(), y.type(), at, c < shape[1] ? stored : 0);
        }
      }
    });
  }

 private:
  int fields_;
};

// An image is a row of spans: its planes, its blocks or, with channels last, just one. Along a span
// the channels repeat, and with them the pattern of activations.
class JitHead final : public Kernel {
 public:
  JitHead(Isa isa, int fields, const PrimitiveDesc& desc)
      : activate_(jit::make_activation(isa, desc.precision)),
        size_(static_cast<int64_t>(size_of(desc.precision))) {
    const int64_t channels = desc.input_shapes[0][1];
    const int64_t together = Strides::of(desc.layout, channels, 1).pixel;
    spans_ = padded_channels(desc.layout, channels) / together;
    period_ = round_up(step, together);
    for (int64_t span = 0; span < spans_; ++span) {
      for (int64_t i = 0; i < period_ + step; ++i) {
        const int64_t c = span * together + i % together;
        const Activation own =
            is_size_field(static_cast<int>(c % fields)) ? Activation::exp : Activation::sigmoid;
        patterns_.push_back(c < channels ? own : Activation::zero);
      }
    }
  }

  void execute(const Call& call) const override {
    const TensorView &x = call.inputs[0], &y = call.outputs[0];
    const int64_t length = Strides::of(x.desc()).image / spans_,
                  total = x.shape()[0] * spans_ * length;
    // In place, the lines are in the cache already.
    const bool stream = y.desc().bytes() >= 2 * streaming_threshold && x.data() != y.data();
    parallel_ranges(
        call, ceil_div(total, step), static_cast<double>(total), [&](int64_t first, int64_t last) {
          const int64_t end = std::min(last * step, total);
          for (int64_t at = first * step; at < end;) {
            const int64_t within = at % length, count = std::min(length - within, end - at);
            const Activation* pattern = &patterns_[at / length % spans_ * (period_ + step)];
            run({.src = x.data<std::byte>() + at * size_,
                 .dst = y.data<std::byte>() + at * size_,
                 .count = count,
                 .pattern = pattern,
                 .period = period_,
                 .phase = within % period_,
                 .only_sigmoids = x.layout() == Layout::ncsp && *pattern == Activation::sigmoid,
                 .stream = stream});
            at += count;
          }
          if (stream) fence_streams();
        });
  }

 private:
  static constexpr int64_t step = jit::ActivationArgs::longest_step, vector = 16;

  // For any count. What is no whole vector goes through a buffer, since overlapping vectors would
  // activate elements twice in place.
  void run(jit::ActivationArgs args) const {
    const auto take = [&](int64_t count, bool whole) {
      if (count == 0) return;
      jit::ActivationArgs part = args;
      part.count = round_up(count, vector);
      if (whole) {
        activate_(part);
      } else {
        std::array<std::byte, 2 * cache_line> buffer{};
        std::memcpy(buffer.data(), args.src, count * size_);
        part.src = part.dst = buffer.data();
        part.stream = 0;
        activate_(part);
        std::memcpy(args.dst, buffer.data(), count * size_);
      }
      args.src = static_cast<const std::byte*>(args.src) + count * size_;
      args.dst = static_cast<std::byte*>(args.dst) + count * size_;
      args.count -= count;
      args.phase = (args.phase + count) % period_;
    };
    if (args.stream != 0)
      take(std::min(args.count, (cache_line - offset_in_line(args.dst)) % cache_line / size_),
           false);
    take(args.count / vector * vector, true);
    take(args.count, false);
  }

  jit::Function<jit::ActivationArgs> activate_;
  int64_t size_, spans_, period_;
  std::vector<Activation> patterns_;
};

}  // namespace

std::unique_ptr<Kernel> make_yolo_head_kernel(Isa isa, int fields, const PrimitiveDesc& desc) {
  if (isa == Isa::ref) return std::make_unique<ReferenceHead>(fields);
  return std::make_unique<JitHead>(isa, fields, desc);
}

}  // namespace roikit
