#include "perf/cases/compare.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "base/elements.hpp"
#include "perf/cases/tolerance.hpp"
#include "runtime/operator.hpp"
#include "src/files/npy.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cases {
namespace {

using Kind = Verdict::Kind;

float rounded_to(DataType type, float value) {
  alignas(double) std::array<std::byte, sizeof(double)> held{};
  store_real(held.data(), type, 0, value);
  return load_real(held.data(), type, 0);
}

double last_place(DataType type, float value) {
  if (size_of(type) >= sizeof(float)) return 0;
  const bool bf16 = type == DataType::bf16;
  return std::ldexp(1.0, std::max(std::ilogb(value), bf16 ? -126 : -14) - (bf16 ? 7 : 10));
}

std::string place_of(const Shape& shape, int64_t index) {
  std::array<int64_t, Shape::max_rank> at{};
  for (int axis = shape.rank(); axis-- > 0; index /= shape[axis]) at.at(axis) = index % shape[axis];
  return to_string(Shape(std::span(at.data(), shape.rank())));
}

// Files give bytes as i32.
Tensor widened(const Tensor& tensor) {
  if (!is_byte(tensor.type())) return tensor;
  Tensor wide({tensor.shape(), DataType::i32});
  std::copy_n(tensor.data<std::uint8_t>(), tensor.shape().elements(), wide.data<int32_t>());
  return wide;
}

// Of the finite values.
double largest_of(const float* values, int64_t count) {
  float largest = 0;
  for (const float value : std::span(values, count)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

// Why a precision's answer would say nothing of its kernels; empty if it would.
std::string why_too_narrow(DataType precision, const Node& node,
                           const std::vector<Tensor>& inputs) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!takes_precision(node.input(i).role)) continue;
    const auto largest =
        static_cast<float>(largest_of(inputs[i].data<float>(), inputs[i].shape().elements()));
    if (std::isinf(rounded_to(precision, largest)))
      return fmt::format("{} reaches {}, which {} cannot hold", node.input(i).name, largest,
                         name(precision));
  }
  return {};
}

Verdict judge_refusal(const Case& one, const Error& error) {
  if (!one.error) return {Kind::failed, fmt::format("refused: {}", error.what())};
  if (std::string_view(error.what()).find(*one.error) == std::string_view::npos) {
    return {Kind::failed,
            fmt::format("the refusal does not say \"{}\": {}", *one.error, error.what())};
  }
  return {Kind::passed, "refused"};
}

}  // namespace

std::string difference(const Tensor& got, const Tensor& want, Tolerance tolerance) {
  if (is_byte(got.type()) || is_byte(want.type()))
    return difference(widened(got), widened(want), tolerance);
  // f64 is judged as f32 is, since that is what references and files are kept in.
  const Tensor planar =
      is_real(got.type()) ? graph::converted(got, DataType::f32, Layout::ncsp) : got;
  if (planar.desc() != want.desc()) {
    return fmt::format("is {}, not {}", to_string(planar.desc()), to_string(want.desc()));
  }
  if (!padding_is_zero(got)) return "has padding that is not zero";
  const int rank = want.shape().rank();
  const int64_t row = rank == 0 ? 1 : want.shape()[rank - 1];
  double for_row = 0;
  for (int64_t i = 0; i < want.shape().elements(); ++i) {
    if (!is_real(want.type())) {
      const int64_t a = load_integer(planar.data(), want.type(), i),
                    b = load_integer(want.data(), want.type(), i);
      if (a != b) return fmt::format("at {} is {}, not {}", place_of(want.shape(), i), a, b);
      continue;
    }
    if (tolerance.of_row > 0 && i % row == 0)
      for_row = tolerance.of_row * largest_of(want.data<float>() + i, row);
    const float a = planar.data<float>()[i], b = rounded_to(got.type(), want.data<float>()[i]);
    if (a == b || (tolerance.nans_match && std::isnan(a) && std::isnan(b))) continue;
    const double allowed =
        tolerance.absolute + for_row + tolerance.relative * std::abs(b) + last_place(got.type(), b);
    if (std::isinf(b) || !(std::abs(double{a} - b) <= allowed)) {
      return fmt::format("at {} is {}, not {} within {:.3g}", place_of(want.shape(), i), a, b,
                         allowed);
    }
  }
  return {};
}

std::string difference(const std::vector<Tensor>& got, const std::vector<Tensor>& want,
                       Tolerance tolerance) {
  if (got.size() != want.size())
    return fmt::format("there are {} outputs, not {}", got.size(), want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (const std::string why = difference(got[i], want[i], tolerance); !why.empty()) {
      return fmt::format("output {} {}", i, why);
    }
  }
  return {};
}

Verdict check_case(const Case& one, const Options& options, int threads) {
  if (!one.error && one.outputs.empty()) return {Kind::skipped, "it has no expected outputs"};
  std::map<DataType, std::vector<Tensor>> wanted;
  for (const auto& path : one.outputs) wanted[DataType::f32].push_back(files::read_npy(path));

  NodePtr node;
  std::vector<PrimitiveDesc> descs;
  try {
    node = one.node();
    descs = descriptors_on({Device::cpu, Device::cuda, Device::opencl}, *node, descs_of(one.inputs),
                           options);
  } catch (const Error& error) {
    return error.kind() == ErrorKind::unsupported ? Verdict{Kind::skipped, error.what()}
                                                  : judge_refusal(one, error);
  }
  std::string why_not;
  for (const DataType precision : {DataType::bf16, DataType::f16}) {
    const std::string why = why_too_narrow(precision, *node, one.inputs);
    const auto has_it = [&](const PrimitiveDesc& desc) { return desc.precision == precision; };
    if (!why.empty() && std::erase_if(descs, has_it) > 0) why_not = why;
  }
  if (descs.empty()) return {Kind::skipped, why_not};
  // Low precisions are judged against the reference, so the file's answer must vouch for that.
  if (!one.error && options.precision.value_or(DataType::f32) != DataType::f32) {
    Options plain{.layout = Layout::ncsp,
                  .out_layout = Layout::ncsp,
                  .precision = DataType::f32,
                  .device = Device::cpu,
                  .max_isa = Isa::ref};
    descs.insert(descs.begin(), node->descriptors(descs_of(one.inputs), plain).front());
  }
  const Tolerance tolerance =
      one.tolerance ? *one.tolerance : promised_tolerance(*node, one.inputs);
  std::size_t ran = descs.size();
  for (const PrimitiveDesc& desc : descs) {
    std::string why;
    try {
      Trial trial(*node, desc, one.inputs, threads);
      trial.run();
      if (!one.error && !wanted.contains(desc.precision)) {
        wanted[desc.precision] = as_the_engine_gives(
            *node, reference_outputs(*node, one.inputs, desc.precision, threads));
      }
      why = one.error ? "it was not refused"
                      : difference(as_the_engine_gives(*node, trial.outputs()),
                                   wanted[desc.precision], tolerance);
    } catch (const Error& error) {
      // A case may be too large for a device's images.
      if (error.kind() == ErrorKind::unsupported && desc.layout == Layout::rgba) {
        --ran;
        why_not = error.what();
        continue;
      }
      if (const Verdict verdict = judge_refusal(one, error); verdict.kind == Kind::failed)
        why = verdict.detail;
    }
    if (!why.empty()) return {Kind::failed, fmt::format("{}: {}", describe(desc), why)};
  }
  if (ran == 0) return {Kind::skipped, why_not};
  return {Kind::passed,
          fmt::format("{} descriptors{}{}", ran, why_not.empty() ? "" : "; skipped: ", why_not)};
}

}  // namespace roikit::cases
