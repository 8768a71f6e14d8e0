// What holds for any call, on drawn ones. RC_PARAMS="seed=7 max_success=5000" draws others, or
// more, as `scripts/test --full seeds` does.
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "perf/cases/compare.hpp"
#include "tests/support/gradients.hpp"
#include "tests/support/problems.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

int choose(int least, int most) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)).as("");
}

class Property : public LargeSweep {
 protected:
  template <class Body>
  static void for_all(Body body) {
    setenv("RC_PARAMS", "seed=1 max_success=150", 0);
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const auto result =
        rc::detail::checkTestable(body, rc::detail::TestMetadata{test.name(), test.name()});
    if (result.template is<rc::detail::SuccessResult>()) return;
    rc::detail::FailureResult failure;
    FAIL() << (result.match(failure) ? failure.description : "it gave up");
  }

  static Problem any_problem() {
    const int kind = choose(0, 4);
    return kind < 2    ? draw_pooling(choose)
           : kind == 4 ? draw_stage(choose)
           : kind == 2 ? draw_selection(choose)
                       : draw_decoding(choose);
  }
  static PrimitiveDesc any_descriptor(const Problem& problem, const Options& options = {}) {
    const std::vector<PrimitiveDesc> descs = descriptors(*problem.node, problem.inputs, options);
    return descs.at(choose(0, static_cast<int>(descs.size()) - 1));
  }
  static Tensor pooled(const Problem& problem, const PrimitiveDesc& desc) {
    return cases::to_planar(run(*problem.node, desc, problem.inputs).at(0));
  }
};

std::string describe(const Problem& problem, const PrimitiveDesc& desc) {
  std::string text = problem.node->op();
  for (const Tensor& input : problem.inputs) text += " " + to_string(input.shape());
  return text + ", " + cases::describe(desc) + ": ";
}

Tensor rows_of(const Tensor& tensor, const std::vector<int>& order) {
  std::vector<int64_t> sizes(tensor.shape().begin(), tensor.shape().end());
  const std::size_t row =
      tensor.desc().bytes() / std::max<int64_t>(std::exchange(sizes[0], std::ssize(order)), 1);
  Tensor moved({Shape(sizes)});
  for (std::size_t i = 0; i < order.size(); ++i)
    std::copy_n(tensor.data<char>() + order[i] * row, row, moved.data<char>() + i * row);
  return moved;
}

TEST_P(Property, EveryDescriptorEqualsTheReference) {
  for_all([] {
    const Problem problem = any_problem();
    for (const PrimitiveDesc& desc : descriptors(*problem.node, problem.inputs)) {
      const std::string why =
          difference_from_reference(problem, desc, run(*problem.node, desc, problem.inputs));
      if (!why.empty()) RC_FAIL(describe(problem, desc) + why);
    }
  });
}

TEST_P(Property, EveryGradientEqualsTheReference) {
  for_all([] {
    const Problem forward = draw_pooling(choose);
    Problem problem;
    try {
      problem = gradient_of(*forward.node, forward.inputs);
    } catch (const Error& error) {
      RC_ASSERT(error.kind() == ErrorKind::unsupported);
      RC_DISCARD("it has no gradient");
    }
    const PrimitiveDesc desc = any_descriptor(problem);
    const std::string why =
        difference_from_reference(problem, desc, run(*problem.node, desc, problem.inputs));
    if (!why.empty()) RC_FAIL(describe(problem, desc) + why);
  });
}

TEST_P(Property, LayoutsAgree) {
  for_all([] {
    const Problem problem = draw_pooling(choose);
    const Options f32{.precision = DataType::f32};
    const Tensor a = pooled(problem, any_descriptor(problem, f32)),
                 b = pooled(problem, any_descriptor(problem, f32));
    // A GPU adds in another order in each layout.
    RC_ASSERT(cases::difference(a, b, GetParam().device == Device::cpu ? exact : rounding) == "");
  });
}

TEST_P(Property, ReorderingBoxesReordersOutputs) {
  for_all([] {
    const Problem problem = draw_pooling(choose);
    std::vector<int> order(problem.inputs[problem.box_ports[0]].shape()[0]);
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < std::ssize(order); ++i) std::swap(order[i], order[choose(0, i)]);
    Problem reordered = problem;
    for (const std::size_t port : problem.box_ports)
      reordered.inputs[port] = rows_of(problem.inputs[port], order);
    const PrimitiveDesc desc = any_descriptor(problem);
    RC_ASSERT(static_cast<bool>(
        same_bits(pooled(reordered, desc), rows_of(pooled(problem, desc), order))));
  });
}

TEST_P(Property, AnyThreadCountGivesTheSameBits) {
  for_all([] {
    Problem problem = any_problem();
    // A few boxes would not be shared out at all.
    for (const std::size_t port : problem.box_ports) {
      const auto boxes = static_cast<int>(problem.inputs[port].shape()[0]);
      std::vector<int> order(std::size_t{50} * boxes);
      std::generate(order.begin(), order.end(), [&, next = 0]() mutable { return next++ % boxes; });
      problem.inputs[port] = rows_of(problem.inputs[port], order);
    }
    const PrimitiveDesc desc = any_descriptor(problem);
    const std::vector<Tensor> one = run(*problem.node, desc, problem.inputs, 1),
                              many = run(*problem.node, desc, problem.inputs, choose(2, 16));
    for (std::size_t i = 0; i < one.size(); ++i)
      RC_ASSERT(static_cast<bool>(same_bits(one[i], many[i])));
  });
}

// The reference reads just the pixels around each sample, so where a NaN, an infinity of either
// sign and a plain value all leave its bin alike, no sample is next to that pixel.
TEST_P(Property, ANonFinitePixelReachesOnlyTheBinsThatSampleNextToIt) {
  for_all([] {
    const Problem problem = draw_pooling(choose);
    const PrimitiveDesc desc = any_descriptor(problem);
    const Tensor& x = problem.inputs[1 - problem.box_ports[0]];
    const int64_t pixels = x.shape()[2] * x.shape()[3],
                  pixel = choose(0, static_cast<int>(pixels) - 1);
    const int step = choose(1, 3);
    const auto reference = [&] {
      return values_of(
          cases::reference_outputs(*(problem.averaging ? problem.averaging : problem.node),
                                   problem.inputs, desc.precision, 1)[0]);
    };
    const auto set = [&](float value) {
      for (int64_t at = pixel; at < x.shape().elements(); at += step * pixels)
        x.data<float>()[at] = value;
    };
    const std::vector<float> clean = values_of(pooled(problem, desc)),
                             clean_reference = reference();
    std::vector<bool> reached(clean.size());
    const std::array values{NAN, INFINITY, -INFINITY};
    for (const float value : values) {
      set(value);
      const std::vector<float> now = reference();
      for (std::size_t i = 0; i < now.size(); ++i)
        reached[i] = reached[i] || !(now[i] == clean_reference[i]);
    }
    set(values.at(choose(0, 2)));
    const std::vector<float> tainted = values_of(pooled(problem, desc));
    for (std::size_t i = 0; i < clean.size(); ++i) {
      if (!reached[i] && !(tainted[i] == clean[i]))
        RC_FAIL(problem.node->op() + ", " + cases::describe(desc) + ": at " + std::to_string(i));
    }
  });
}

INSTANTIATE_TEST_SUITE_P(, Property,
                         testing::Values(Target{"avx2", Device::cpu, Isa::avx2},
                                         Target{"avx512", Device::cpu, Isa::avx512},
                                         Target{"cuda", Device::cuda, Isa::ref}),
                         name_of);

}  // namespace
}  // namespace roikit::test
