// Pools two boxes from a small feature map, and verifies the result.
#include <cmath>
#include <iostream>
#include <roikit/roikit.hpp>

int main() try {
  using namespace roikit;

  // A channels-last map whose value is 100 * channel + 10 * y + x.
  constexpr int channels = 24, side = 8;
  std::vector<float> map;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      for (int c = 0; c < channels; ++c) map.push_back(static_cast<float>(100 * c + 10 * y + x));
    }
  }
  const std::vector<float> boxes{0, 1, 1, 3, 3, /* image, x1, y1, x2, y2 */ 0, 2, 0, 6, 4};

  const TensorView x{map.data(), {1, channels, side, side}, Layout::nspc};
  const TensorView rois{boxes.data(), {2, 5}};
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 2}});
  const Primitive primitive = node->prepare({x.desc(), rois.desc()}, {.out_layout = Layout::ncsp});
  const Tensor pooled{primitive.output_desc(0, {x, rois})};
  Context context;
  primitive.execute(context, {x, rois}, {pooled});

  // The map is linear, so each bin holds the map's value at the bin's centre.
  const float* value = pooled.data<float>();
  for (const float* box = boxes.data(); box != boxes.data() + boxes.size(); box += 5) {
    for (int c = 0; c < channels; ++c) {
      for (const float down : {0.25F, 0.75F}) {
        for (const float across : {0.25F, 0.75F}) {
          const float want = 100.F * static_cast<float>(c) + 10 * std::lerp(box[2], box[4], down) +
                             std::lerp(box[1], box[3], across);
          if (!(std::abs(*value++ - want) < 1e-3F)) throw std::runtime_error("a bin is wrong");
        }
      }
    }
  }
  std::cout << "Pooled " << to_string(pooled.desc()) << " with " << primitive.name()
            << ", and verified every bin.\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
