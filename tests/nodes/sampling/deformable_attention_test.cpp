// tests/engines/test_attention.py holds the reference against transformers and its autograd.
#include <cmath>
#include <numeric>

#include "perf/cases/compare.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

using P = DeformableAttentionParams;
using Integers = std::vector<int64_t>;

// A location's gradient is a difference of products, times the side of its map.
constexpr cases::Tolerance of_gradients{.absolute = 2e-5, .relative = 1e-5, .of_row = 1e-5};

struct Sizes {
  int64_t images = 2, heads = 3, channels = 8, queries = 5, points = 2;
  Integers sides{5, 7, 3, 4, 1, 1};
};

// Some points are off their maps, and many have a corner that is.
Inputs inputs_of(const P& p, const Sizes& s) {
  const int64_t levels = std::ssize(s.sides) / 2;
  Integers starts;
  int64_t pixels = 0;
  for (int64_t i = 0; i < levels; ++i) {
    starts.push_back(pixels);
    pixels += s.sides[2 * i] * s.sides[2 * i + 1];
  }
  Integers shape{s.images, s.queries, s.heads, p.has_starts ? levels : levels * s.points};
  if (p.has_starts) shape.push_back(s.points);
  const Tensor weights = normal(shape, 2);
  for (float& a : std::span(weights.data<float>(), weights.shape().elements())) a /= 8;
  shape.push_back(2);
  const Tensor locations = normal(shape, 3);
  for (float& u : std::span(locations.data<float>(), locations.shape().elements()))
    u = 0.5F + 0.4F * u;
  Inputs inputs{normal({s.images, pixels, s.heads, s.channels}),
                tensor_of<int64_t>({levels, 2}, s.sides)};
  if (p.has_starts) inputs.push_back(tensor_of<int64_t>({levels}, starts));
  inputs.insert(inputs.end(), {locations, weights});
  return inputs;
}

Inputs with_gradient(const Node& forward, Inputs inputs) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  inputs.insert(inputs.begin(), normal(forward.output_shapes(views).at(0), 4));
  return inputs;
}

// One level of 2 by 2 with one channel, and a query for each point.
Inputs on_four_pixels(const std::vector<float>& locations, const std::vector<float>& weights) {
  const int64_t queries = std::ssize(weights);
  return {tensor_of({1, 4, 1, 1}, {1, 2, 3, 4}), tensor_of<int64_t>({1, 2}, {2, 2}),
          tensor_of({1, queries, 1, 1, 2}, locations), tensor_of({1, queries, 1, 1}, weights)};
}

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

TEST_P(Sweep, AttentionWithoutStartsTakesAnAxisOfLevelsToo) {
  const NodePtr node = make_node(P{.has_starts = false});
  Inputs by_level = inputs_of({}, {});
  by_level.erase(by_level.begin() + 2);
  EXPECT_EQ(answer(node, by_level), answer(node, inputs_of({.has_starts = false}, {})));
}

TEST_P(Sweep, AttentionOfWorkedPoints) {
  // The middle, a pixel's centre, the map's corner, and just off the map.
  const Inputs inputs = on_four_pixels({0.5, 0.5, 0.75, 0.25, 1, 1, -0.25, 0.5}, {2, 1, 1, 1});
  const NodePtr node = make_node(P{.has_starts = false});
  EXPECT_EQ(answer(node, inputs), (std::vector<float>{5, 2, 1, 0}));
  EXPECT_EQ(answer(make_node(P{.has_starts = false, .discrete = true}), inputs),
            (std::vector<float>{8, 4, 4, 3}));

  const NodePtr backward = make_backward(*node);
  Inputs all = inputs;
  all.insert(all.begin(), tensor_of({1, 4, 1}, {1, 1, 1, 1}));
  for (const PrimitiveDesc& desc : descriptors(*backward, all, {.precision = DataType::f32})) {
    const std::vector<Tensor> by = run(*backward, desc, all);
    EXPECT_EQ(values_of(by[0]), (std::vector<float>{0.5, 1.5, 0.5, 0.75}));
    EXPECT_EQ(values_of(by[1]), (std::vector<float>{4, 8, -4, 4, -4, -4, 0, 0}));
    EXPECT_EQ(values_of(by[2]), (std::vector<float>{2.5, 2, 1, 0}));
  }
}

TEST_P(Sweep, AttentionShowsWhatIsNotFiniteOnlyIfAsked) {
  const Inputs inputs = on_four_pixels({NAN, 0.5, 0.5, -INFINITY, 9, 9, 3e38, 0.5}, {1, 1, NAN, 1});
  const auto nans = [&](P::NanFrom from) {
    const NodePtr node = make_node(P{.has_starts = false, .nan_from = from});
    check(make_backward(*node), with_gradient(*node, inputs), {.nans_match = true});
    std::string marks;
    for (const float y : answer(node, inputs)) marks += std::isnan(y) ? "n" : y == 0 ? "0" : "?";
    return marks;
  };
  EXPECT_EQ(nans(P::NanFrom::nothing), "0000");
  EXPECT_EQ(nans(P::NanFrom::weights), "00n0");
  EXPECT_EQ(nans(P::NanFrom::weights_and_locations), "nnnn");
}

TEST_P(Sweep, AttentionReadsNoPixelForACornerOffTheMap) {
  const Inputs inputs = on_four_pixels({1, 1, 5, 5}, {1, 1});
  std::fill_n(inputs[0].data<float>(), 3, INFINITY);
  EXPECT_EQ(answer(make_node(P{.has_starts = false}), inputs), (std::vector<float>{1, 0}));
}

TEST_P(Sweep, AttentionAtEveryWidth) {
  const NodePtr node = make_node(P{});
  for (const int channels : {1, 7, 12, 16, 24, 32, 33, 72, 136}) {
    // Few queries read `value` in place, and more have it packed.
    for (const int queries : {2, 14}) {
      const Inputs inputs =
          inputs_of({}, {.images = 1, .heads = 2, .channels = channels, .queries = queries});
      check(node, inputs);
      check(make_backward(*node), with_gradient(*node, inputs), of_gradients);
    }
  }
}

TEST_P(Sweep, AttentionInEveryForm) {
  for (const P& p : {P{.keeps_heads = true}, P{.has_starts = false},
                     P{.has_starts = false, .points_per_level = {1, 0, 8}},
                     P{.has_starts = false, .points_per_level = {3, 4, 2}, .discrete = true}}) {
    const NodePtr node = make_node(p);
    for (const int queries : {0, 31}) {
      Inputs inputs = inputs_of(p, {.queries = queries, .points = 3});
      check(node, inputs);
      check(make_backward(*node), with_gradient(*node, inputs), of_gradients);
      inputs.end()[-1] = converted(inputs.end()[-1], DataType::bf16, Layout::ncsp);
      inputs.end()[-2] = converted(inputs.end()[-2], DataType::f16, Layout::ncsp);
      check(node, inputs);
    }
    check(node, inputs_of(p, {.images = 0, .points = 3}));
  }
}

TEST_P(LargeSweep, AttentionWithManyQueriesOrPoints) {
  const NodePtr node = make_node(P{});
  for (const Sizes& sizes :
       {Sizes{.heads = 8, .channels = 32, .queries = 700, .points = 4, .sides = {20, 30, 10, 15}},
        Sizes{.images = 1, .heads = 1, .queries = 900, .sides = {40, 10}},
        Sizes{.heads = 4, .queries = 200, .sides = {90, 70}},
        Sizes{.queries = 2, .points = 16, .sides = Integers(128, 3)}}) {
    const Inputs inputs = inputs_of({}, sizes);
    check(node, inputs);
    check(make_backward(*node), with_gradient(*node, inputs), of_gradients);
  }
}

TEST_P(Sweep, AttentionsGradientIsItsTransposeWithTheSameBitsAtAnyThreads) {
  const NodePtr node = make_node(P{.deterministic = true}), backward = make_backward(*node);
  const Inputs inputs = inputs_of({}, {.channels = 16, .queries = 150});
  const Inputs all = with_gradient(*node, inputs);
  const double wanted = dot(answer(node, inputs), values_of(all[0]));
  const std::vector<PrimitiveDesc> descs =
      descriptors(*backward, all, {.precision = DataType::f32});
  ASSERT_EQ(descs.size(), 1);
  const std::vector<Tensor> by = run(*backward, descs[0], all);
  EXPECT_NEAR(dot(values_of(by[0]), values_of(inputs[0])), wanted, 1e-3);
  EXPECT_NEAR(dot(values_of(by[2]), values_of(inputs[4])), wanted, 1e-3);
  for (const int threads : {2, 5})
    EXPECT_EQ(cases::difference(run(*backward, descs[0], all, threads), by, exact), "");
}

TEST_P(Sweep, AttentionRefusesLevelsThatDoNotFit) {
  const auto call = [&](const P& p, std::size_t input, int place, int64_t value, bool is_backward) {
    NodePtr node = make_node(p);
    Inputs inputs = inputs_of(p, {});
    inputs[input].data<int64_t>()[place] = value;
    if (is_backward) {
      inputs = with_gradient(*node, inputs);
      node = make_backward(*node);
    }
    answer(node, inputs);
  };
  answer(make_node(P{}), inputs_of({}, {}));  // a target that lacks the operator is skipped here
  for (const bool back : {false, true}) {
    EXPECT_REFUSED(call({}, 1, 2, 0, back), "shapes[1] holds 0", "[1, 1048576]");
    EXPECT_REFUSED(call({}, 1, 1, INT64_MAX, back), "shapes[0] holds 9223372036854775807");
    EXPECT_REFUSED(call({}, 1, 0, 7, back), "shapes[0] makes 49 pixels", "the 48 of value");
    EXPECT_REFUSED(call({}, 2, 1, 37, back), "starts[1] is 37", "[0, 36]");
    EXPECT_REFUSED(call({}, 2, 2, -1, back), "starts[2] is -1");
    EXPECT_REFUSED(call({.has_starts = false}, 1, 0, 4, back), "41 pixels in all",
                   "the 48 of value");
  }
}

TEST(Attention, RefusesShapesThatDisagree) {
  const auto list = [](const P& p, std::size_t input, const Shape& shape) {
    std::vector<TensorDesc> descs;
    for (const Tensor& tensor : inputs_of(p, {})) descs.push_back(tensor.desc());
    descs[input].shape = shape;
    make_node(p)->descriptors(descs);
  };
  EXPECT_REFUSED(list({}, 0, {2, 48, 24}), "value has shape", "[N, S, M, D]");
  EXPECT_REFUSED(list({}, 1, {65, 2}), "shapes has shape", "64 levels");
  EXPECT_REFUSED(list({}, 2, {2}), "starts has shape", "[3]");
  EXPECT_REFUSED(list({}, 3, {2, 5, 4, 3, 2, 2}), "locations has shape", "[2, Q, 3, 3, P, 2]");
  EXPECT_REFUSED(list({}, 3, {2, 5, 3, 3, 400, 2}), "1024 points");
  EXPECT_REFUSED(list({}, 4, {2, 5, 3, 6}), "weights has shape");
  EXPECT_REFUSED(list({.has_starts = false}, 2, {2, 5, 3, 7, 2}), "7 points", "num_points_list");
  EXPECT_REFUSED(list({.has_starts = false, .points_per_level = {3, 3}}, 1, {3, 2}),
                 "6 points on 2 levels");
  EXPECT_REFUSED(make_node(P{.discrete = true}), "discrete", "has_starts");
}

}  // namespace
}  // namespace roikit::test
