#include "perf/cases/inputs.hpp"

#include <cmath>

#include "base/fail.hpp"
#include "base/memory.hpp"
#include "src/graph/staging.hpp"

namespace roikit::cases {
namespace {

using files::Numbers;

Numbers numbers_for(const Port& port, const Source& source) {
  if (source.file.empty() || port.role == PortRole::any) return Numbers::as_stored;
  if (port.role == PortRole::integers || port.role == PortRole::sizes) return Numbers::integers;
  // A map of integers is quantised, and its scale is not in the file.
  if (port.role == PortRole::features && source.contents.kind != 'f') {
    fail_as(ErrorKind::invalid_type, "{}: {} has type {}; a feature map must hold floats",
            source.file.string(), port.name, source.contents.dtype());
  }
  return Numbers::reals;
}

}  // namespace

void check_shapes(const Node& node, const std::vector<Tensor>& inputs) {
  node.output_shapes(std::vector<TensorView>(inputs.begin(), inputs.end()));
  for (std::size_t i = 0; i < inputs.size(); ++i)
    check_stored_size(node.input(i).name, inputs[i].shape());
}

std::vector<Tensor> read_inputs(const Node& node, const std::vector<Source>& sources) {
  const auto read = [&](std::size_t i) {
    const Source& source = sources[i];
    if (source.file.empty()) return graph::normal_tensor(source.contents.shape, i);
    const Numbers numbers = numbers_for(node.input(i), source);
    return within(node.input(i).name, [&] { return files::read_npy(source.file, numbers); });
  };
  const auto is_small = [&](std::size_t i) {
    return sources[i].contents.shape.elements() <= small_input;
  };
  std::vector<Tensor> inputs;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const files::NpyContents& contents = sources[i].contents;
    const DataType type = contents.type_as(numbers_for(node.input(i), sources[i]));
    inputs.push_back(is_small(i) ? read(i) : Tensor({contents.shape, type}, nullptr));
  }
  check_shapes(node, inputs);
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (!is_small(i)) inputs[i] = read(i);
  }
  return inputs;
}

void restore_f64(const std::vector<Source>& sources, std::vector<Tensor>& inputs) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const files::NpyContents& contents = sources[i].contents;
    if (contents.kind != 'f' || contents.size != sizeof(double) ||
        inputs[i].type() != DataType::f32)
      continue;
    const Tensor wide = files::read_npy(sources[i].file, Numbers::wide_reals);
    const std::span values(wide.data<const double>(), wide.shape().elements());
    if (std::ranges::any_of(values,
                            [](double v) { return static_cast<float>(v) != v && !std::isnan(v); }))
      inputs[i] = wide;
  }
}

}  // namespace roikit::cases
