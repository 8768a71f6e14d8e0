// What a view may be made of, and the element types that it may hold.
#include "base/names.hpp"
#include "base/types.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/sweep.hpp"

namespace roikit::test {
namespace {

template <class Pointer>
concept CanBeAnOutput = requires(const Primitive& primitive, Context& context, Pointer y) {
  primitive.execute(context, {}, {{y, Shape{1}}});
};
static_assert(CanBeAnOutput<float*> && !CanBeAnOutput<const float*>);
static_assert(!std::is_constructible_v<OutputView, const void*, TensorDesc>);

static_assert(std::is_constructible_v<TensorView, const Tensor&>);
static_assert(!std::is_constructible_v<TensorView, Tensor>, "it would outlive its memory");
static_assert(!std::is_assignable_v<TensorView&, Tensor>);

TEST(View, OfConstMemoryIsRefusedAsAnOutput) {
  const std::array<float, 5> x{}, y{};
  const TensorView in(x.data(), {1, 5, 1, 1}), out(y.data(), {1, 5, 1, 1});
  Context context;
  EXPECT_REFUSED(make_node(YoloBoxHeadParams{})->prepare({in.desc()}).execute(context, {in}, {out}),
                 "y", "const");
}

TEST(ElementType, EachHasItsNameAndSize) {
  const std::vector<std::pair<std::string_view, std::size_t>> types{
      {"f32", 4}, {"bf16", 2}, {"f16", 2}, {"f64", 8},
      {"i32", 4}, {"i64", 8},  {"u8", 1},  {"bool", 1}};
  for (const auto& [its_name, bytes] : types) {
    EXPECT_EQ(name(parse<DataType>(its_name)), its_name);
    EXPECT_EQ((TensorDesc{{3}, parse<DataType>(its_name)}).bytes(), 3 * bytes);
  }
}

TEST_P(Sweep, JoinsBytesAndFlags) {
  const NodePtr join = make_node(ConcatParams{1});
  for (const DataType type : {DataType::u8, DataType::boolean}) {
    const Inputs parts{Tensor({{2, 1}, type}), Tensor({{2, 2}, type})};
    std::ranges::copy(std::array<uint8_t, 2>{1, 0}, parts[0].data<uint8_t>());
    std::ranges::copy(std::array<uint8_t, 4>{0, 1, 1, 1}, parts[1].data<uint8_t>());
    for (const PrimitiveDesc& desc : join->descriptors(
             {parts[0].desc(), parts[1].desc()},
             {.device = GetParam().device == Device::cuda ? Device::cuda : Device::cpu}))
      EXPECT_EQ(values_of<uint8_t>(run(*join, desc, parts)[0]),
                (std::vector<uint8_t>{1, 0, 1, 0, 1, 1}));
  }
}

TEST(OptionalOutput, IsThereOnlyWhenAskedFor) {
  const NodePtr join = make_node(ConcatParams{0});
  const Tensor part = counting({3, 2}), two = tensor_of<int64_t>({1}, {2}), y({{6, 2}}),
               count({{1}, DataType::i64});
  EXPECT_EQ(join->prepare({part.desc(), part.desc()}).desc().outputs.size(), 1);
  Context context;
  join->prepare({part.desc(), part.desc()}, {.optional_outputs = true})
      .execute(context, {part.counted(two), part}, {y, count});
  EXPECT_EQ(values_of<int64_t>(count), std::vector<int64_t>{5});
  EXPECT_EQ(values_of(y), (std::vector<float>{0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 0, 0}));
}

TEST(Views, AShapeComesFromAHostsOwnSizes) {
  const std::vector<int> sizes{1, 2, 3};
  const std::array<std::size_t, 3> unsigned_sizes{1, 2, 3};
  const std::array<float, 6> values{};
  EXPECT_EQ(TensorView(values.data(), sizes).shape(), (Shape{1, 2, 3}));
  EXPECT_EQ(Shape(unsigned_sizes), (Shape{1, 2, 3}));
  EXPECT_EQ(Shape(std::span(sizes).first(2)).elements(), 2);
  EXPECT_REFUSED(std::ignore = Shape(std::vector<int>(9, 1)), "rank 9");
  EXPECT_REFUSED(std::ignore = Shape(std::vector<int>{2, -1}), "negative");
}

TEST(Views, APrimitiveMayBeEmptyUntilItIsAssigned) {
  Primitive primitive;
  Context context;
  EXPECT_FALSE(primitive);
  EXPECT_REFUSED(primitive.execute(context, Views{}, Views{}), "the primitive is empty");
  primitive = make_node(RoiPoolParams{})->prepare({{{1, 1, 4, 4}}, {{1, 5}}});
  EXPECT_TRUE(primitive);
}

}  // namespace
}  // namespace roikit::test
