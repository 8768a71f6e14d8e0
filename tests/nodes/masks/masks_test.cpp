// Masks and keypoints. tests/engines holds their references against the real engines.
#include <cmath>

#include "perf/cases/trial.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using Floats = std::vector<float>;
constexpr std::array outputs{"full", "cropped", "rle"};

Tensor size_of_picture(int64_t height, int64_t width) {
  return tensor_of<int64_t>({2}, {height, width});
}

Tensor awkward_boxes(int64_t height, int64_t width) {
  const Tensor rois = awkward_rois({1, 1, height, width});
  return with_separate_indices(rois, rois)[1];
}

// Blobs of ones, of which the first mask has none and the second is all.
Tensor flags(const Shape& shape, DataType type = DataType::u8) {
  const Tensor noise = normal(shape), masks({shape, DataType::u8});
  const int64_t pixels = shape[1] * shape[2];
  for (int64_t i = 0; i < shape.elements(); ++i) {
    const int64_t mask = i / pixels, row = i % pixels / shape[2], column = i % shape[2];
    const bool is_near = row >= mask && column >= 2 * mask && column < shape[2] - mask;
    masks.data<std::uint8_t>()[i] =
        mask == 1 || (mask > 1 && is_near && noise.data<float>()[i] > -1) ? 1 : 0;
  }
  if (type == DataType::u8) return masks;
  const std::vector<std::uint8_t> bytes = values_of<std::uint8_t>(masks);
  return converted(tensor_of(shape, Floats(bytes.begin(), bytes.end())), type, Layout::ncsp);
}

class Masks : public Sweep {
 protected:
  static std::vector<Tensor> results(const NodePtr& node, const Inputs& inputs) {
    return run(*node, descriptors(*node, inputs).at(0), inputs);
  }
};

TEST_P(Masks, AWorkedMaskIsPastedInEachForm) {
  const Inputs inputs{tensor_of({1, 1, 2}, {1, 0}), tensor_of({1, 4}, {1, 1, 4, 2}),
                      size_of_picture(3, 6)};
  const auto pasted = [&](const char* output) {
    return results(
        make_node("PasteMasks", Dialect::torchvision, {{"padding", 0}, {"output", output}}),
        inputs);
  };
  EXPECT_EQ(values_of(pasted("full")[0]),
            (Floats{0, 0, 0, 0, 0, 0, 0, 1, 0.75F, 0.25F, 0, 0, 0, 1, 0.75F, 0.25F, 0, 0}));
  EXPECT_EQ(values_of<int64_t>(pasted("cropped")[1]), (std::vector<int64_t>{1, 1, 5, 3}));
  // The runs are 4, 2, 1, 2 and 9, of which the last two are written as 2 - 2 and 9 - 1.
  EXPECT_STREQ(pasted("rle")[0].data<char>(), "42108");
}

TEST_P(Sweep, PastesMasksAsTheReferenceDoes) {
  const Tensor boxes = awkward_boxes(64, 70), size = size_of_picture(64, 70);
  const Tensor masks = normal({boxes.shape()[0], 5, 7});
  for (const char* output : outputs) {
    for (const int padding : {0, 1, 3})
      check(
          make_node("PasteMasks", Dialect::torchvision, {{"padding", padding}, {"output", output}}),
          {masks, boxes, size}, exact);
    for (const double threshold : {0.5, 0.0, output == outputs[2] ? 0.1 : -1})
      check(make_node("PasteMasks", Dialect::detectron2,
                      {{"threshold", threshold}, {"output", output}}),
            {masks, boxes, size}, exact);
    check(make_node("PasteMasks", Dialect::torchvision, {{"output", output}}),
          {normal({0, 5, 7}), normal({0, 4}), size}, exact);
  }
  check(make_node(PasteMasksParams{}),
        {converted(masks, DataType::bf16, Layout::ncsp), boxes, size}, exact);
}

TEST_P(Sweep, MakesPrototypeMasksAsTheReferenceDoes) {
  const Tensor protos = normal({3, 8, 20});
  for (const auto& [height, width] : {std::pair(32, 80), {28, 80}, {37, 41}, {7, 9}}) {
    const Tensor boxes = awkward_boxes(height, width), weights = normal({boxes.shape()[0], 3}, 2);
    for (const char* output : outputs) {
      for (const int resolution : {0, 1, 2}) {
        check(make_node(
                  "PrototypeMasks", Dialect::ultralytics,
                  {{"upsample", resolution == 1}, {"native", resolution == 2}, {"output", output}}),
              {protos, weights, boxes, size_of_picture(height, width)}, exact);
      }
    }
  }
  check(make_node(PrototypeMasksParams{}),
        {converted(normal({2, 3, 8, 20}), DataType::f16, Layout::ncsp), normal({2, 1, 3}),
         tensor_of({2, 1, 4}, {0, 0, 70, 30, 9, 3, 60, 20}), size_of_picture(32, 80)},
        exact);
}

TEST_P(Sweep, ScalesMasksAsTheReferenceDoes) {
  for (const char* output : outputs) {
    const NodePtr node = make_node("ScaleMasks", Dialect::ultralytics, {{"output", output}});
    for (const auto& [height, width] : {std::pair(32, 70), {64, 90}, {9, 5}})
      check(node, {flags({9, 32, 70}), size_of_picture(height, width)}, exact);
    check(node,
          {flags({9, 32, 70}, DataType::f32), size_of_picture(40, 40),
           tensor_of<int64_t>({4}, {3, 2, 9, 6})},
          exact);
  }
  check(make_node(ScaleMasksParams{.as_bytes = false}),
        {flags({4, 12, 20}), size_of_picture(31, 33)}, exact);
}

TEST_P(Sweep, ScalesCoordinatesAsTheReferenceDoes) {
  const Tensor input = size_of_picture(64, 64), picture = size_of_picture(30, 128);
  const Tensor box = tensor_of({1, 4}, {8, 20, 70, 30});
  if (GetParam().device != Device::opencl) {
    EXPECT_EQ(answer(make_node(ScaleCoordinatesParams{}), {box, input, picture}),
              (Floats{16, 0, 128, 12}));
    EXPECT_EQ(
        answer(make_node("ScaleCoordinates", Dialect::torchvision, {}), {box, input, picture}),
        (Floats{16, 9.375, 140, 14.0625}));
  }
  for (const char* format : {"xyxy", "xywh", "xy"})
    check(make_node("ScaleCoordinates", Dialect::ultralytics, {{"format", format}}),
          {awkward_boxes(64, 64), input, picture}, same_values);
  check(make_node("ScaleCoordinates", Dialect::ultralytics, {{"format", "xyv"}}),
        {counting({2, 3, 9}), input, picture}, exact);
}

TEST_P(Sweep, MeasuresMasksAsTheReferenceDoes) {
  for (const DataType type : {DataType::u8, DataType::f32, DataType::f16}) {
    for (const int64_t width : {3, 16, 37})
      check(make_node(MaskIouParams{}), {flags({4, 12, width}, type), flags({7, 12, width})},
            exact);
  }
}

TEST_P(Sweep, FindsKeypointsAsTheReferenceDoes) {
  const Tensor boxes = tensor_of({7, 4}, {0, 0, 90.5F, 61, 5,   5,    5, 4, -3, 2, 4, 140, 1,  NAN,
                                          3, 3, 0,     0,  200, 2.5F, 2, 2, 9,  9, 0, 0,   33, 47});
  for (const auto& [height, width] : {std::pair(14, 14), {1, 1}, {5, 16}, {3, 31}}) {
    const Tensor maps = normal({7, 4, height, width});
    // The first box gets a flat map, one with a NaN and one with an infinity.
    const int64_t pixels = height * width;
    std::fill_n(maps.data<float>(), pixels, 3.F);
    maps.data<float>()[pixels + pixels / 2] = NAN;
    maps.data<float>()[2 * pixels + pixels / 2] = INFINITY;
    check(make_node(HeatmapKeypointsParams{}), {maps, boxes}, {.nans_match = true});
  }
}

TEST_P(Masks, RowsPastTheirImagesCountAreZero) {
  const NodePtr node = make_node(PrototypeMasksParams{});
  const Inputs given{tensor_of({2, 1, 1, 1}, {1, 1}), tensor_of({2, 1, 1}, {1, 1}),
                     tensor_of({2, 1, 4}, {0, 0, 1, 1, 0, 0, 1, 1}), size_of_picture(1, 1)};
  const PrimitiveDesc desc = descriptors(*node, given).at(0);
  Context context = graph::context_for(desc.device);
  const auto staged = [&](const Tensor& host) {
    return graph::staged(host, {host.type(), Layout::ncsp, desc.device}, context);
  };
  const Tensor protos = staged(given[0]), weights = staged(given[1]), boxes = staged(given[2]),
               counts = staged(tensor_of<int32_t>({2, 1}, {0, 1})),
               out = staged(Tensor({{2, 1, 1, 1}, DataType::u8}));
  node->create(desc).execute(context, {protos, weights, boxes.counted(counts), given[3]}, {out});
  EXPECT_EQ(values_of<std::uint8_t>(graph::on_host(out, desc.device, context)),
            (std::vector<std::uint8_t>{0, 1}));
}

TEST_P(Masks, BadValuesAreRefused) {
  EXPECT_REFUSED(results(make_node(HeatmapKeypointsParams{}),
                         {normal({1, 1, 2, 2}), tensor_of({1, 4}, {0, 0, 1e9F, 1})}),
                 "rois[0]", "16384");
  EXPECT_REFUSED(results(make_node(MaskIouParams{}),
                         {flags({1, 8, 8}), tensor_of({1, 8, 8}, Floats(64, 0.5F))}),
                 "masks2[0]", "0.5");
  EXPECT_REFUSED(results(make_node(PasteMasksParams{}),
                         {normal({1, 2, 2}), normal({1, 4}), size_of_picture(0, 5)}),
                 "image_size", "height 0");
  EXPECT_REFUSED(results(make_node(ScaleMasksParams{}), {flags({1, 8, 8}), size_of_picture(5, 5),
                                                         tensor_of<int64_t>({4}, {0, 0, 9, 8})}),
                 "content", "9");
  EXPECT_REFUSED(make_node(PrototypeMasksParams{})
                     ->prepare({{{3, 8, 8}}, {{2, 4}}, {{2, 4}}, {{2}, DataType::i64}}),
                 "coefficients", "[R, 3]");
}

INSTANTIATE_TEST_SUITE_P(, Masks, testing::ValuesIn(all_targets()), name_of);

}  // namespace
}  // namespace roikit::test
