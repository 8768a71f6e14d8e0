#include "perf/sweep.hpp"

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "nodes/registry.hpp"
#include "perf/cases/compare.hpp"
#include "perf/cases/text.hpp"
#include "perf/heat.hpp"
#include "runtime/operator.hpp"

namespace roikit::perf {
namespace {

std::vector<PrimitiveDesc> worth_timing(const Node& node, Descs inputs, Options options) {
  // OpenCL is often the CPU again, only far slower, and few maps fit into its images.
  const bool images = options.layout == Layout::rgba;
  if (images && !options.device) options.device = Device::opencl;
  std::vector<PrimitiveDesc> descs =
      cases::descriptors_on({Device::cpu, Device::cuda}, node, inputs, options);
  const bool keeps_layout =
      !options.out_layout && node.outputs().front().role == PortRole::features;
  std::erase_if(descs, [&](const PrimitiveDesc& desc) {
    return (keeps_layout && desc.layout != desc.out_layout) ||
           (desc.layout == Layout::rgba && !images);
  });
  if (descs.empty())
    fail("no descriptor has layout {} in and out", name(options.layout.value_or(Layout::ncsp)));
  if (options.max_isa == Isa::ref) return descs;
  const auto is_vector_code = [](const PrimitiveDesc& desc) {
    return desc.device == Device::cpu && !is_reference(desc);
  };
  if (std::any_of(descs.begin(), descs.end(), is_vector_code)) std::erase_if(descs, is_reference);
  return descs;
}

// What the reference gives in each precision. Errors of rounding grow with the largest value.
class Judge {
 public:
  Judge(const Node& node, const cases::Case& workload, int threads)
      : node_(node), workload_(workload), threads_(threads) {}

  void verify(const std::vector<Tensor>& outputs, const PrimitiveDesc& desc) {
    if (precision_ != desc.precision) {
      precision_ = desc.precision;
      want_ = cases::reference_outputs(node_, workload_.inputs, desc.precision, threads_);
      float largest = 1;
      for (const Tensor& output : want_) {
        if (!is_real(output.type())) continue;
        for (int64_t i = 0; i < output.shape().elements(); ++i) {
          const float size = std::abs(output.data<float>()[i]);
          if (size > largest && size < INFINITY) largest = size;
        }
      }
      const cases::Tolerance stated = workload_.tolerance.value_or(cases::Tolerance{});
      tolerance_ = {std::max(stated.absolute, 2e-5 + 1e-6 * largest),
                    std::max(stated.relative, 1e-5), true};
    }
    if (const std::string why = cases::difference(outputs, want_, tolerance_); !why.empty())
      throw WrongAnswer(fmt::format("{}: {}: {}", workload_.name, cases::describe(desc), why));
  }

 private:
  const Node& node_;
  const cases::Case& workload_;
  int threads_;
  std::optional<DataType> precision_;
  std::vector<Tensor> want_;
  cases::Tolerance tolerance_;
};

Subject subject_of(const cases::Case& workload) {
  const OperatorSchema& schema = find_operator(workload.op);
  const DialectSchema& dialect = schema.in(parse<Dialect>(workload.dialect));
  Subject subject{.workload = cases::as_utf8(workload.name),
                  .op = std::string(schema.name),
                  .dialect = workload.dialect,
                  .attributes = dialect.in_force(workload.attributes)};
  for (const Tensor& input : workload.inputs) subject.shapes.push_back(input.shape());
  return subject;
}

// Options under which `desc` is listed first. They name no more than they must.
Options options_for(const Node& node, Descs inputs, const PrimitiveDesc& desc) {
  Options options{.out_precision = out_precision_of(node, desc)};
  if (has_role(node.inputs(), PortRole::features)) options.layout = desc.layout;
  if (has_role(node.outputs(), PortRole::features) && desc.out_layout != desc.layout)
    options.out_layout = desc.out_layout;
  if (has_precision(node)) options.precision = desc.precision;
  if (desc.device != Device::cpu) options.device = desc.device;
  for (const Isa cap : {Isa::best, Isa::avx2, Isa::ref}) {
    options.max_isa = cap;
    if (node.descriptors(inputs, options).front().implementation == desc.implementation) break;
  }
  return options;
}

// The descriptors to time. Those that can share their tensors are neighbours.
std::vector<PrimitiveDesc> descriptors_of(const Node& node, Descs inputs,
                                          const Settings& settings) {
  std::vector<PrimitiveDesc> all;
  if (settings.layouts.empty()) all = worth_timing(node, inputs, settings.options);
  for (const Layout layout : settings.layouts) {
    Options options = settings.options;
    options.layout = layout;
    for (const PrimitiveDesc& desc : worth_timing(node, inputs, options)) all.push_back(desc);
  }
  const auto place = [](const PrimitiveDesc& desc) {
    return std::tie(desc.precision, desc.device, desc.layout, desc.out_layout, desc.implementation);
  };
  std::ranges::sort(all, {}, place);
  // An operator with no feature map gives the same ones for every layout.
  const auto are_alike = [&](const auto& a, const auto& b) { return place(a) == place(b); };
  all.erase(std::unique(all.begin(), all.end(), are_alike), all.end());
  return all;
}

}  // namespace

Table sweep(const cases::Case& workload, const Settings& settings) {
  const NodePtr node = workload.node();
  const Subject subject = subject_of(workload);
  const std::vector<TensorDesc> inputs = cases::descs_of(workload.inputs);
  const std::vector<PrimitiveDesc> descs = descriptors_of(*node, inputs, settings);
  Judge judge(*node, workload, std::ranges::max(settings.threads));
  Table rows;
  for (std::size_t next = 0; next < descs.size();) {
    const std::size_t first = next;
    const auto show = [&](double share, const std::string& what) {
      const double done = static_cast<double>(first) + share * static_cast<double>(next - first);
      settings.progress(done / static_cast<double>(descs.size()), what);
    };
    Heat heat(*node, workload.inputs, settings);
    for (; next < descs.size(); ++next) {
      const PrimitiveDesc& desc = descs[next];
      if (!heat.has_room_for(desc)) break;
      show(0, "verifying " + cases::describe(desc));
      const Options options = options_for(*node, inputs, desc);
      for (const int threads : desc.device == Device::cpu ? settings.threads : std::vector{1}) {
        const Row row{.subject = subject, .desc = desc, .threads = threads, .options = options};
        judge.verify(heat.enter(row), desc);
      }
    }
    for (Row& row : heat.run([&](double share) { show(share, "timing"); }))
      rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, {}, [](const Row& row) {
    return std::tuple(row.desc.precision, row.desc.device, row.threads, row.timing.best_ms);
  });
  return rows;
}

}  // namespace roikit::perf
