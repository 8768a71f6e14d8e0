// The library in a process that is short of memory, locked down, or long-lived.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <fstream>
#include <sstream>

#include "roikit/roikit.h"
#include "tests/support/child.hpp"
#include "tests/support/refused.hpp"
#include "tests/support/run.hpp"

namespace roikit::test {
namespace {

struct Pages {
  int64_t mapped = 0, resident = 0;
  Pages() { std::ifstream("/proc/self/statm") >> mapped >> resident; }
};

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

// As a service manager's ban on executable memory does it, for this process alone.
void refuse_executable_pages() {
  std::array<sock_filter, 6> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args) + 2 * sizeof(std::uint64_t)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{steps.size(), steps.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

void pool_without_generated_code() {
  const Inputs inputs{counting({1, 16, 4, 4}), tensor_of({1, 5}, {0, 0, 0, 3, 3})};
  const NodePtr node = make_node(RoiPoolParams{});
  const bool had_vectors = system_info().isa != Isa::ref;
  refuse_executable_pages();
  const Primitive primitive = node->prepare({inputs[0].desc(), inputs[1].desc()});
  EXPECT_EQ(primitive.name(), "ref");
  EXPECT_EQ(values_of(run(*node, primitive.desc(), inputs)[0])[1], 31);
  EXPECT_EQ(reorder(inputs[0], DataType::f32, Layout::nspc).data<float>()[1], 16);
  EXPECT_EQ(system_info().isa, Isa::ref);
  if (had_vectors) {
    EXPECT_EQ(system_info().why_isa, "the system refuses executable pages");
  }
}

TEST(Process, FallsBackWhenExecutablePagesAreRefused) {
  EXPECT_IN_CHILD(pool_without_generated_code);
}

void run_out_of_memory() {
  constexpr int count = 20'000'000;
  const NodePtr node = make_node(NmsParams{});
  const Tensor boxes({{count, 4}}), scores({{count}}), kept({{count}, DataType::i64}),
      number({{1}, DataType::i64});
  const Primitive primitive = node->prepare({boxes.desc(), scores.desc()});
  const rlimit limit{static_cast<rlim_t>(Pages().mapped * 4096 + (64 << 20)), RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  Context context = Context::with_threads(1);
  EXPECT_REFUSED(primitive.execute(context, {boxes, scores}, {kept, number}), "cannot allocate");
  EXPECT_REFUSED(Tensor({{1 << 30}}), "cannot allocate");

  roikit_graph* graph = nullptr;
  EXPECT_EQ(
      roikit_graph_parse(R"({"constants": [{"name": "c", "normal": [1000000000]}], "outputs": []})",
                         nullptr, nullptr, &graph),
      ROIKIT_OUT_OF_MEMORY);
  // The context is none the worse.
  const Tensor one({{1}, DataType::i64}), box = tensor_of({1, 4}, {0, 0, 1, 1}),
                                          score = tensor_of({1}, {1});
  primitive.execute(context, {box, score}, {one, number});
  EXPECT_EQ(*number.data<int64_t>(), 1);
}

TEST(Process, GetsAnErrorWhenMemoryRunsOut) { EXPECT_IN_CHILD(run_out_of_memory); }

void start_threads_with_no_memory() {
  alarm(60);  // TBB would spin for ever
  const Tensor x = normal({1, 32, 30, 30}), rois = random_rois(x.shape(), 500);
  const Primitive primitive = make_node(RoiPoolParams{7, 7})->prepare({x.desc(), rois.desc()});
  const Tensor want(primitive.output_desc(0, {x, rois})), y(want.desc()), scratch({{16 << 20}});
  Context serial = Context::with_threads(1);
  primitive.execute(serial, {x, rois}, {want});
  const rlimit limit{static_cast<rlim_t>(Pages().mapped * 4096 + (1 << 20)), RLIM_INFINITY};
  ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
  for (Context& context : std::array{Context(), Context::with_threads(2)}) {
    context.use_scratch(scratch.data(), scratch.desc().bytes());
    primitive.execute(context, {x, rois}, {y});
    EXPECT_TRUE(same_bits(y, want));
  }
}

TEST(Process, RunsOnOneThreadWhenOthersHaveNoRoom) {
  EXPECT_IN_CHILD(start_threads_with_no_memory);
}

void compile_a_large_constant() {
  const CompiledGraph graph =
      Graph()
          .constant("x", normal({1, 64, 200, 200}))
          .input("rois", Shape{9, 5})
          .node("y", make_node(RoiPoolParams{}), {"x", "rois"}, {Layout::nChw8c})
          .output("y", "y")
          .compile();
  EXPECT_EQ(thread_count(), 1);
}

TEST(Process, CompilesAGraphOnTheCallersThread) { EXPECT_IN_CHILD(compile_a_large_constant); }

void use_the_cpu_alone() {
  EXPECT_FALSE(system_info().version.empty());
  make_node(RoiPoolParams{})->descriptors({{{1, 4, 5, 5}}, {{2, 5}}});
  std::ostringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  for (const char* driver : {"libcuda.so", "libpocl", "libnvidia-opencl"})
    EXPECT_EQ(maps.str().find(driver), std::string::npos) << driver;
}

TEST(Process, StartsNoDriverUnasked) { EXPECT_IN_CHILD(use_the_cpu_alone); }

TEST(Process, GivesLargeScratchBack) {
  constexpr int count = 2'000'000;
  const Tensor boxes({{count, 4}}), scores = normal({count}), kept({{count}, DataType::i64}),
                                    number({{1}, DataType::i64});
  for (int i = 0; i < 4 * count; ++i) boxes.data<float>()[i] = i % 4 < 2 ? 0 : 1;
  Context context = Context::with_threads(1);
  make_node(NmsParams{})
      ->prepare({boxes.desc(), scores.desc()})
      .execute(context, {boxes, scores}, {kept, number});
  const Pages before;
  context.trim();
  EXPECT_GT((before.mapped - Pages().mapped) * 4096, 32 << 20);
}

TEST(Process, DoesNotGrowWithPrimitivesThatItDropped) {
  const auto create = [](int first, int last) {
    for (int i = first; i < last; ++i) {
      const int size = 1 + i % 13;
      const NodePtr node = i % 2 == 0
                               ? make_node(RoiPoolParams{size, 1 + i % 7})
                               : make_node(PsRoiPoolParams{1, 1, 1.F + static_cast<float>(i)});
      const TensorDesc x{
          {1, 1 + i % 4999, 9, 9}, static_cast<DataType>(i % 3), static_cast<Layout>(i / 3 % 4)};
      node->prepare({x, {{9, 5}}});
    }
  };
  create(0, 10'000);
  const Pages before;
  create(10'000, 110'000);
  constexpr int64_t slack = 1024;  // pages, since kernels differ in size
  EXPECT_LT(Pages().resident - before.resident, slack);
  EXPECT_LT(Pages().mapped - before.mapped, slack);
}

TEST(Limits, AnOutputTooLargeIsRefusedBeforeAnyMemoryIsAskedFor) {
  const NodePtr node = make_node(RoiPoolParams{4096, 4096});
  const float* none = nullptr;
  const TensorView x(none, {1, 64, 2, 2}), rois(none, {100, 5}), most(none, {INT32_MAX, 5});
  EXPECT_REFUSED(node->output_shapes({x, rois}), "y has shape [100, 64, 4096, 4096]", "2^36");
  EXPECT_REFUSED(node->prepare({x.desc(), rois.desc()}).output_desc(0, {x, rois}), "2^36");
  EXPECT_REFUSED(node->output_shapes({x, most}), "limit");
}

}  // namespace
}  // namespace roikit::test
