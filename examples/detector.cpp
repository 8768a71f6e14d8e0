// Runs a whole detector, of which the host brings only the layers that have weights. The graphs in
// detectors/ are a Faster R-CNN with a pyramid, an R-FCN and an SSD.
//
// usage: detector GRAPH [WEIGHTS PICTURES...]
//
// WEIGHTS is a folder with NAME.weight and NAME.bias for each layer, and each of PICTURES a file
// named like 4x3x480x640. All hold bare f32 values. With none, both are random. The graph is
// compiled once, and each detection is a line: file, image, label, score and corners.
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#include "inner_product.hpp"

namespace {

using namespace roikit;  // NOLINT(google-build-using-namespace)
namespace fs = std::filesystem;

Tensor read_or_draw(const fs::path& file, bool is_drawn, const Shape& shape, float spread) {
  const Tensor tensor({shape});
  if (is_drawn) {
    static std::mt19937 random;
    std::generate_n(tensor.data<float>(), shape.elements(),
                    [&] { return std::normal_distribution(0.F, spread)(random); });
    return tensor;
  }
  const std::size_t bytes = tensor.desc().bytes();
  if (fs::file_size(file) != bytes ||
      !std::ifstream(file, std::ios::binary)
           .read(tensor.data<char>(), static_cast<std::streamsize>(bytes)))
    throw std::runtime_error(file.string() + " must hold f32 values of shape " + to_string(shape));
  return tensor;
}

example::Layer layer_of(const Attributes& attributes, const fs::path& folder) {
  const std::vector<double>& sizes = *attributes.at("shape").numbers();
  const Shape shape(std::vector<std::int64_t>(sizes.begin(), sizes.end()));
  const std::string& name = *attributes.at("weights").text();
  const auto number = [&](const char* key, int usual) {
    return attributes.contains(key) ? static_cast<int>(attributes.at(key).numbers()->at(0)) : usual;
  };
  // He's initialisation, which keeps the values' size from layer to layer.
  const float spread =
      std::sqrt(2 * static_cast<float>(shape[0]) / static_cast<float>(shape.elements()));
  return {.weights = read_or_draw(folder / (name + ".weight"), folder.empty(), shape, spread),
          .bias = read_or_draw(folder / (name + ".bias"), folder.empty(), {shape[0]}, spread),
          .relu = number("relu", 0) != 0,
          .stride = number("stride", 1)};
}

Shape shape_in_name(const fs::path& file) {
  std::istringstream name(file.filename().string());
  std::vector<std::int64_t> sizes;
  for (std::int64_t size = 0; name >> size; name.ignore()) sizes.push_back(size);
  if (sizes.size() != 4)
    throw std::runtime_error(file.string() + " must be named like 1x3x480x640");
  return Shape(sizes);
}

// Returns the number of detections.
std::int64_t detect(const CompiledGraph& graph, Context& context, const fs::path& file,
                    const Tensor& pictures) {
  const Shape& shape = pictures.shape();
  std::vector<float> sizes;
  for (std::int64_t image = 0; image < shape[0]; ++image)
    sizes.insert(sizes.end(), {static_cast<float>(shape[2]), static_cast<float>(shape[3])});
  const std::array info{static_cast<float>(shape[2]), static_cast<float>(shape[3]), 1.F};
  const std::map<std::string, TensorView> by_name{{"pictures", pictures},
                                                  {"image_sizes", {sizes.data(), {shape[0], 2}}},
                                                  {"padded_size", {info.data(), {2}}},
                                                  {"im_info", {info.data(), {3}}}};
  std::vector<TensorView> inputs;
  for (const GraphPort& port : graph.inputs()) inputs.push_back(by_name.at(port.name));
  std::vector<Tensor> outputs;
  for (const TensorDesc& desc : graph.output_descs(inputs)) outputs.emplace_back(desc);
  graph.execute(context, inputs, std::vector<TensorView>(outputs.begin(), outputs.end()));

  const Tensor &images = outputs[0], &labels = outputs[1], &scores = outputs[2],
               &boxes = outputs[3];
  const std::int64_t count = *outputs[4].data<std::int64_t>();
  for (std::int64_t row = 0; row < count; ++row) {
    std::cout << file.filename().string() << ' ' << images.data<std::int64_t>()[row] << ' '
              << labels.data<std::int64_t>()[row] << ' ' << scores.data<float>()[row];
    for (int i = 0; i < 4; ++i) std::cout << ' ' << boxes.data<float>()[4 * row + i];
    std::cout << '\n';
  }
  return count;
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<fs::path> arguments(words + 1, words + count);
  if (arguments.empty() || arguments.size() == 2)
    throw std::runtime_error("usage: detector GRAPH [WEIGHTS PICTURES...]");
  const fs::path folder = arguments.size() > 1 ? arguments[1] : "";
  const HostOperators own{{"Convolution",
                           [&](const Attributes& a) {
                             return std::make_shared<example::Convolution>(layer_of(a, folder));
                           }},
                          {"InnerProduct", [&](const Attributes& a) {
                             return std::make_shared<example::InnerProduct>(layer_of(a, folder));
                           }}};
  const CompiledGraph graph = Graph::load(arguments[0], own).compile();
  Context context;
  if (folder.empty())
    return detect(graph, context, "random", read_or_draw({}, true, {2, 3, 160, 224}, 1)) > 0 ? 0
                                                                                             : 1;
  for (const fs::path& file : std::span(arguments).subspan(2))
    detect(graph, context, file, read_or_draw(file, false, shape_in_name(file), 1));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
