// From a YOLO segmentation model's two raw outputs to boxes and masks on the original picture.
#include <iostream>
#include <roikit/roikit.hpp>

namespace {

using namespace roikit;  // NOLINT(google-build-using-namespace)

// A program that takes many pictures prepares each node once, and keeps the outputs' memory.
std::vector<Tensor> run(Context& context, const char* op, const Attributes& attributes,
                        Views inputs) {
  std::vector<TensorDesc> descs;
  for (const TensorView& input : inputs) descs.push_back(input.desc());
  const Primitive primitive = make_node(op, Dialect::ultralytics, attributes)->prepare(descs);
  std::vector<Tensor> outputs;
  outputs.reserve(primitive.desc().outputs.size());
  for (std::size_t port = 0; port < primitive.desc().outputs.size(); ++port)
    outputs.emplace_back(primitive.output_desc(port, inputs));
  primitive.execute(context, inputs, std::vector<TensorView>(outputs.begin(), outputs.end()));
  return outputs;
}

}  // namespace

int main() try {
  // A picture of 720 by 1,280 was letterboxed into the network's 640 by 640.
  const std::array<std::int64_t, 2> input_size{640, 640}, picture_size{720, 1280};
  const TensorView input{input_size.data(), {2}}, picture{picture_size.data(), {2}};

  // These stand in for the engine's outputs. One anchor has found an object of class 5.
  constexpr std::int64_t classes = 80, channels = 32, anchors = 8400, side = 160;
  std::vector<float> rows((4 + classes + channels) * anchors), protos(channels * side * side, 1);
  const std::array<std::pair<int, float>, 6> object{
      {{0, 320}, {1, 320}, {2, 100}, {3, 60}, {4 + 5, 0.9F}, {4 + classes, 1}}};
  for (const auto& [channel, value] : object) rows[channel * anchors + 1234] = value;
  const TensorView prediction{rows.data(), {1, 4 + classes + channels, anchors}};
  const TensorView prototypes{protos.data(), {1, channels, side, side}};

  // An oriented model adds {"rotated", true} here, and its boxes take {"format", "xywh"} below. A
  // pose model's extras go through ScaleCoordinates too, with {"format", "xyv"}.
  Context context;
  const std::vector<Tensor> found =
      run(context, "SelectDetections", {{"nc", classes}, {"max_det", 100}}, {prediction});
  const Tensor &count = found[0], &scores = found[2], &labels = found[3], &extras = found[5];
  const Tensor boxes =
      run(context, "ScaleCoordinates", {}, {found[1].counted(count), input, picture})[0];
  const std::vector<Tensor> masks =
      run(context, "PrototypeMasks", {{"native", true}, {"output", "cropped"}},
          {prototypes, extras, boxes.counted(count), picture});

  const auto* pixels = masks[0].data<std::uint8_t>();
  std::int64_t covered = 0;
  for (std::int64_t i = 0; i < *count.data<std::int32_t>(); ++i) {
    const float* const box = boxes.data<float>() + 4 * i;
    const std::int64_t* const window = masks[1].data<std::int64_t>() + 4 * i;
    const std::int64_t size = (window[2] - window[0]) * (window[3] - window[1]);
    covered = std::count(pixels, pixels + size, 1);
    pixels += size;
    std::cout << "class " << labels.data<std::int32_t>()[i] << " scores " << scores.data<float>()[i]
              << " from (" << box[0] << ", " << box[1] << ") to (" << box[2] << ", " << box[3]
              << "), on " << covered << " pixels\n";
  }
  if (covered != 200 * 120) throw std::runtime_error("the mask does not fill its box");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
