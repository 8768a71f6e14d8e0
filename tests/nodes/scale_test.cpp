// The kinds of fault that show only on large inputs.
#include <sys/mman.h>

#include <numeric>
#include <random>

#include "perf/cases/compare.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

// Zeros that take no memory until they are written.
Tensor untouched(const TensorDesc& desc) {
  const std::size_t bytes = desc.bytes();
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  return {desc, {pages, [bytes](void* start) { munmap(start, bytes); }}};
}

TensorView last_part(const TensorView& all, const TensorDesc& part) {
  return {all.data<char>() + all.desc().bytes() - part.bytes(), part};
}

Tensor copies(const std::vector<float>& row, int count) {
  std::vector<float> rows;
  for (int i = 0; i < count; ++i) rows.insert(rows.end(), row.begin(), row.end());
  return tensor_of({count, std::ssize(row)}, rows);
}

std::size_t scratch_of(const Node& node, const PrimitiveDesc& desc, const Inputs& inputs) {
  return cases::Trial(node, desc, inputs, 1).scratch_bytes();
}

TEST_P(HugeSweep, ReadsTheLastImageOfOverTwoToThe31Elements) {
  const Shape one{1, 256, 8, 8}, many{140000, 256, 8, 8};
  const auto last = static_cast<float>(many[0] - 1);
  for (const NodePtr& node :
       {make_node("RoiAlign", Dialect::torchvision, {{"output_size", 7}}),
        make_node(RoiPoolParams{3, 3}), make_node(PsRoiPoolParams{2, 2}),
        make_node(DeformablePsRoiPoolParams{64, 2}), make_node(RoiAlignRotatedParams{3, 3})}) {
    const auto box = [&](float image) {
      return node->op() == "RoiAlignRotated" ? copies({image, 4, 4, 5, 3, 1}, 9)
                                             : copies({image, 1, 1, 6, 7}, 9);
    };
    const Inputs small{normal(one), box(0)};
    for (const PrimitiveDesc& desc : descriptors(*node, small)) {
      const Tensor image = converted(small[0], desc.precision, desc.layout),
                   want = run(*node, desc, small)[0];
      const Tensor x = untouched({many, desc.precision, desc.layout}), y(want.desc());
      std::copy_n(image.data<char>(), image.desc().bytes(),
                  last_part(x, image.desc()).data<char>());
      Context context;
      const Tensor on_last_image = box(last);
      node->create(desc).execute(context, {x, on_last_image}, {y});
      ASSERT_TRUE(same_bits(y, want)) << node->op() << ", " << cases::describe(desc);
    }
  }
}

TEST_P(HugeSweep, WritesTheLastBoxOfOverTwoToThe31Elements) {
  constexpr int boxes = 172000;
  const NodePtr node =
      make_node("RoiAlign", Dialect::torchvision, {{"output_size", 7}, {"sampling_ratio", 1}});
  const Inputs small{normal({1, 256, 8, 8}), copies({0, 1, 1, 6, 7}, 1)};
  // The reference gets boxes that give zeros, but for the first and the last, to spare it a minute.
  const Tensor rois = copies({0, GetParam().isa == Isa::ref ? NAN : 1, 1, 6, 7}, boxes);
  rois.data<float>()[1] = rois.data<float>()[5 * boxes - 4] = 1;
  const Tensor memory = untouched({{boxes, 256, 7, 7}, DataType::bf16});
  for (const PrimitiveDesc& desc : descriptors(*node, small, {.precision = DataType::bf16})) {
    if (desc.layout != desc.out_layout ||
        (GetParam().isa == Isa::ref && desc.layout != Layout::ncsp))
      continue;
    const Tensor want = run(*node, desc, small)[0];
    const TensorView y(memory.data(), {memory.shape(), desc.precision, desc.layout});
    cases::poison(last_part(y, want.desc()));
    Context context;
    const Tensor x = converted(small[0], desc.precision, desc.layout);
    node->create(desc).execute(context, {x, rois}, {y});
    EXPECT_TRUE(same_bits({y.data(), want.desc()}, want)) << cases::describe(desc);
    EXPECT_TRUE(same_bits(last_part(y, want.desc()), want)) << cases::describe(desc);
  }
}

TEST_P(HugeSweep, ReordersAndActivatesOverTwoToThe31Elements) {
  if (GetParam().isa == Isa::ref) GTEST_SKIP() << "the reference would take minutes";
  const Tensor image = converted(normal({1, 256, 8, 8}), DataType::bf16, Layout::ncsp);
  const Tensor x = untouched({{132000, 256, 8, 8}, DataType::bf16}), memory = untouched(x.desc());
  std::copy_n(image.data<char>(), image.desc().bytes(), last_part(x, image.desc()).data<char>());
  const Options options{.max_isa = GetParam().isa};
  for (const Primitive& primitive :
       {make_reorder(x.desc(), DataType::f16, Layout::nspc, options),
        make_node(YoloBoxHeadParams{2, 123})->prepare({x.desc()}, options)}) {
    Context context;
    const Tensor want(primitive.output_desc(0, {image}));
    const TensorView y(memory.data(), primitive.output_desc(0, {x}));
    primitive.execute(context, {image}, {want});
    primitive.execute(context, {x}, {y});
    EXPECT_TRUE(same_bits(last_part(y, want.desc()), want));
  }
}

TEST_P(LargeSweep, NmsOfOneBoxManyTimesNeedsLinearMemory) {
  constexpr int count = 370704;
  const NodePtr node = make_node(NmsParams{});
  const Inputs inputs{copies({1, 1, 5, 5}, count), tensor_of({count}, std::vector(count, 1.F))};
  const PrimitiveDesc desc = descriptors(*node, inputs).at(0);
  const std::vector<Tensor> outputs = run(*node, desc, inputs);
  EXPECT_EQ(values_of<int64_t>(cases::valid_rows(outputs, 0, 1)), std::vector<int64_t>{0});
  EXPECT_LT(scratch_of(*node, desc, inputs), 200U * count);
}

TEST_P(LargeSweep, NmsKeepsEveryDisjointBoxUnderItsLimit) {
  constexpr int count = 8000;
  std::vector<float> boxes;
  for (int i = 0; i < count; ++i)
    boxes.insert(boxes.end(), {static_cast<float>(3 * i), 0, static_cast<float>(3 * i + 2), 2});
  const NodePtr node = make_node("Nms", Dialect::onnx, {});
  const Inputs inputs{tensor_of({1, count, 4}, boxes), normal({1, 1, count}),
                      tensor_of<int64_t>({1}, {10000}), tensor_of({1}, {0.5F})};
  EXPECT_EQ(values_of<int64_t>(run(*node, descriptors(*node, inputs).at(0), inputs)[1])[0], count);
}

// So many may be kept that the CPU and the GPU index them by place.
TEST_P(LargeSweep, NmsOfScatteredBoxesOfEveryShape) {
  constexpr int count = 10000;
  std::mt19937 random(1);
  const auto unit = [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; };
  for (const float threshold : {0.F, 0.05F, 0.3F, 0.7F}) {
    const float field = threshold < 0.5F ? 1900 : 240, origin = threshold == 0.3F ? -1e6F : -50;
    std::vector<float> upright, turned;
    for (int i = 0; i < count; ++i) {
      const float stretch = i % 499 == 0 ? 300 : std::exp2(2 * unit() - 1), side = 8 + 4 * unit();
      const float x = origin + field * unit(), y = i % 997 == 0 ? NAN : origin + field * unit();
      upright.insert(upright.end(), {x, y, x + side * stretch, y + side / stretch});
      turned.insert(turned.end(), {x, y, side * stretch, side / stretch, unit()});
    }
    check(make_node(NmsParams{.iou_threshold = threshold}),
          {tensor_of({count, 4}, upright), normal({count})}, exact);
    check(make_node(NmsRotatedParams{}),
          {tensor_of({1, count, 5}, turned), normal({1, 1, count}),
           tensor_of<int64_t>({1}, {count}), tensor_of({1}, {threshold}), tensor_of({1}, {-9})},
          exact);
  }
}

// If the first box widened every search, this would take minutes.
TEST_P(LargeSweep, NmsOfManyTurnedBoxesAfterALongThinOne) {
  constexpr int side = 600, count = side * side + 1;
  std::vector<float> boxes{-1e6F, -1e6F, 64000, 0.001F, 0.7F}, scores(count, 1);
  for (int row = 0; row < side; ++row) {
    for (int column = 0; column < side; ++column)
      boxes.insert(boxes.end(),
                   {20.F * static_cast<float>(column), 20.F * static_cast<float>(row), 8, 8, 1});
  }
  const NodePtr node = make_node(NmsRotatedParams{});
  Inputs inputs{tensor_of({1, count, 5}, boxes), tensor_of({1, 1, count}, scores),
                tensor_of<int64_t>({1}, {count}), tensor_of({1}, {0.5F}), tensor_of({1}, {0})};
  // The reference has an index in f64 alone, where it is all that users have.
  if (GetParam().name == "ref")
    inputs[0] = tensor_of({1, count, 5}, std::vector<double>(boxes.begin(), boxes.end()));

  EXPECT_EQ(values_of<int64_t>(run(*node, descriptors(*node, inputs).at(0), inputs)[2])[0], count);
}

TEST_P(LargeSweep, NmsOfTinyAndInvertedBoxesAmongMany) {
  std::vector<float> boxes;
  for (int i = 0; i < 600; ++i)
    boxes.insert(boxes.end(),
                 {20.F + 3.F * static_cast<float>(i), 20, 22.F + 3.F * static_cast<float>(i), 22});
  boxes.insert(boxes.end(), {0, 0, 1e-18F, 1e18F, 10, 10, 0, 0});
  for (int copy = 0; copy < 2; ++copy) boxes.insert(boxes.end(), {-0x1p-74F, -0x1p-74F, 0, 0});
  const auto count = std::ssize(boxes) / 4;
  for (const double threshold : {0.0, 0.5})
    check(make_node(NmsParams{.iou_threshold = threshold}),
          {tensor_of({count, 4}, boxes), tensor_of({count}, std::vector(count, 1.F))}, exact);
}

// Each box's fate hangs on that of the one before.
TEST_P(LargeSweep, NmsOfOneLongChain) {
  constexpr int count = 3001;
  std::vector<float> boxes, scores;
  for (int i = 0; i < count; ++i) {
    boxes.insert(boxes.end(), {static_cast<float>(i), 0, static_cast<float>(i + 4), 4});
    scores.push_back(static_cast<float>(-i));
  }
  for (const double threshold : {0.5, 0.2, 0.1})
    check(make_node(NmsParams{.iou_threshold = threshold}),
          {tensor_of({count, 4}, boxes), tensor_of({count}, scores)}, exact);
}

TEST_P(LargeSweep, NmsCompletesItsWorstCase) {
  if (GetParam().name == "ref") GTEST_SKIP() << "the reference would take minutes";
  constexpr int images = 16, classes = 80, count = 8400, most = 300;
  // 350 piles of equal boxes, in which scores fall with the index. So each list walks most boxes.
  std::vector<float> boxes, scores;
  for (int i = 0; i < images * count; ++i) {
    const auto left = static_cast<float>(i % count / 24 * 10);  // NOLINT(bugprone-integer-division)
    boxes.insert(boxes.end(), {left, 0, left + 8, 8});
  }
  for (int i = 0; i < images * classes * count; ++i)
    scores.push_back(static_cast<float>(count - i % count));
  const NodePtr node = make_node("Nms", Dialect::onnx, {});
  const Inputs inputs{tensor_of({images, count, 4}, boxes),
                      tensor_of({images, classes, count}, scores), tensor_of<int64_t>({1}, {most}),
                      tensor_of({1}, {0.5F}), tensor_of({1}, {0})};
  std::vector<int64_t> want;
  for (int64_t row = 0; row < images * classes * most; ++row)
    want.insert(want.end(), {row / most / classes, row / most % classes, row % most * 24});
  EXPECT_TRUE(values_of<int64_t>(run(*node, descriptors(*node, inputs).at(0), inputs, 2)[0]) ==
              want);
}

TEST_P(LargeSweep, TablesDoNotGrowWithWholeMapBoxes) {
  if (GetParam().name == "ref") GTEST_SKIP() << "the reference has no tables";
  const NodePtr node = make_node("RoiAlign", Dialect::torchvision, {{"output_size", 7}});
  const Inputs inputs{normal({1, 256, 100, 100}), copies({0, 0, 0, 100, 100}, 1000)};
  for (const Layout layout : {Layout::ncsp, Layout::nspc}) {
    const PrimitiveDesc desc = descriptors(*node, inputs, {layout, layout, DataType::f32}).at(0);
    EXPECT_LE(scratch_of(*node, desc, inputs),
              std::size_t{desc.device == Device::cpu ? 16U : 32U} << 20);
    const Tensor y = run(*node, desc, inputs, 2)[0],
                 one = run(*node, desc, {inputs[0], copies({0, 0, 0, 100, 100}, 1)})[0];
    EXPECT_TRUE(same_bits(y, run(*node, desc, inputs, 2)[0]));
    EXPECT_EQ(cases::difference(Tensor(one.desc(), {last_part(y, one.desc()).data(), [](void*) {}}),
                                cases::to_planar(one), rounding),
              "");
  }
}

}  // namespace
}  // namespace roikit::test
