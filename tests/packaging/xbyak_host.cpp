// A host that generates code with an Xbyak of its own, before and after roikit has used another.
#include <xbyak/xbyak.h>

#include <roikit/roikit.hpp>

namespace {

int sum_up_to(int last) {
  Xbyak::CodeGenerator code;
  Xbyak::Label loop;
  code.xor_(code.eax, code.eax);
  code.L(loop);
  code.add(code.eax, code.edi);
  code.dec(code.edi);
  code.jnz(loop);
  code.ret();
  return code.getCode<int (*)(int)>()(last);
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): that fails the test too
  if (sum_up_to(4) != 10) return 1;
  const std::array<float, 4> pixels{1, 7, 2, 3};
  const std::array<float, 5> box{0, 0, 0, 1, 1};
  const roikit::TensorView x(pixels.data(), {1, 1, 2, 2}), rois(box.data(), {1, 5});
  const roikit::Primitive pool =
      make_node(roikit::RoiPoolParams{})->prepare({x.desc(), rois.desc()});
  const roikit::Tensor y(pool.output_desc(0, {x, rois}));
  roikit::Context context;
  pool.execute(context, {x, rois}, {y});
  return *y.data<float>() == 7 && sum_up_to(5) == 15 ? 0 : 1;
}
