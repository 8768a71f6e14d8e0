#include "runtime/host/call.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include "base/fail.hpp"
#include "runtime/host/cut.hpp"

namespace roikit::host {
namespace {

std::string shape_and_strides(const Foreign& tensor) {
  return fmt::format("shape {} and strides [{}]", to_string(tensor.shape),
                     fmt::join(std::span(tensor.steps.data(), tensor.shape.rank()), ", "));
}

// Refuses a tensor that a plain copy would not make fit.
TensorDesc desc_of_copy(const Foreign& given, const PortDesc& format, int64_t channels) {
  const DataType type = given.known_type();
  if (given.device != format.device)
    fail("it is on {}; must be on {}", name(given.device), name(format.device));
  const Shape shape = given.shape_in(format.layout, channels);
  if (type != format.type)
    fail_as(ErrorKind::invalid_type, "it has type {}; must have {}", name(type), name(format.type));
  if (format.device != Device::cpu) {
    fail_as(ErrorKind::unsupported, "it has {}; on {} it must be aligned, and dense in {}",
            shape_and_strides(given), name(format.device), name(format.layout));
  }
  if (given.data == nullptr) fail("its data is a null pointer");
  return {shape, type, format.layout};
}

// A new array has no pages yet, and faulting small ones in takes longer than pooling into them.
void ask_for_huge_pages(const TensorView& output) {
  constexpr std::size_t page = 4096, worthwhile = std::size_t{4} << 20;
  if (output.desc().bytes() < worthwhile) return;
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(output.data()) % page;
  madvise(output.data<char>() + skip, (output.desc().bytes() - skip) / page * page, MADV_HUGEPAGE);
}

}  // namespace

std::vector<TensorView> formats_for(const Node& node, std::span<const Foreign> inputs,
                                    List<DataType> types, Options& options) {
  std::optional<Layout> layout = options.layout;
  std::vector<TensorView> views;
  views.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const PortRole role = node.input(i).role;
    const bool is_map = role == PortRole::features && inputs[i].shape.rank() == 4;
    if (is_map && !layout) layout = inputs[i].likely_layout();
    if (!options.device && role != PortRole::sizes && role != PortRole::settings)
      options.device = inputs[i].device;
    views.emplace_back(nullptr,
                       TensorDesc{inputs[i].shape, types[i], is_map ? *layout : Layout::ncsp});
  }
  return views;
}

Tensor dense_copy(const Foreign& given, const TargetPort& port) {
  Tensor copy(desc_of_copy(given, port.format, port.channels));
  copy_elements(given, Foreign::of(copy, Device::cpu));
  return copy;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the stack memory is the pool's
Call::Call(const Target& target, std::span<const Foreign> inputs, Binding& binding,
           bool shapes_only)
    : target_(target), inputs_(inputs) {
  if (inputs.size() != target.inputs())
    fail("{} inputs were given; the {} has {}", inputs.size(), target.kind(), target.inputs());
  input_views_.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const TargetPort port = target.input(i);
    input_views_.push_back(within(port.name, [&]() -> TensorView {
      if (const std::optional<TensorView> view = in_place(inputs[i], port, port.channels))
        return *view;
      if (shapes_only && !port.may_set_a_shape)
        return {nullptr, desc_of_copy(inputs[i], port.format, port.channels)};
      has_copies_ = true;
      return binding.adapt(i, inputs[i], port);
    }));
  }
}

std::optional<TensorView> Call::in_place(const Foreign& tensor, const TargetPort& port,
                                         int64_t channels) {
  const PortDesc& format = port.format;
  if (tensor.gpu >= 0 && format.device == Device::cuda) {
    if (gpu_ >= 0 && tensor.gpu != gpu_)
      fail("it is on cuda:{}; must be on cuda:{}", tensor.gpu, gpu_);
    gpu_ = tensor.gpu;
  }
  const Layout blocked = tensor.blocked_layout(channels).value_or(Layout::ncsp);
  if (tensor.type() != format.type || tensor.device != format.device ||
      block_of(blocked) != block_of(format.layout) || !tensor.lies_as(format.layout) ||
      !tensor.is_aligned())
    return std::nullopt;
  return TensorView(tensor.data,
                    {tensor.shape_in(format.layout, channels), format.type, format.layout});
}

void Call::count_inputs(const int64_t* const* counts) {
  for (std::size_t i = 0; i < input_views_.size(); ++i)
    input_views_[i] = input_views_[i].counted(counts[i]);
}

void Call::write_to(std::span<const Foreign> outputs) {
  if (outputs.size() != target_.outputs())
    fail("{} outputs were given; the {} has {}", outputs.size(), target_.kind(), target_.outputs());
  outputs_ = outputs;
  output_views_.reserve(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    output_views_.push_back(output_view(outputs[i], i));
  if (has_copies_) refuse_hidden_overlaps();
}

TensorView Call::output_view(const Foreign& tensor, std::size_t index) {
  const TargetPort port = target_.output(index);
  const int64_t channels = block_of(port.format.layout) == 0 ? 0 : output_desc(index).shape[1];
  return within(port.name, [&]() -> TensorView {
    if (const std::optional<TensorView> view = in_place(tensor, port, channels)) return *view;
    const TensorDesc desc = desc_of_copy(tensor, port.format, channels);
    if (tensor.may_overlap_itself())
      fail("it has {}; an output's elements must be apart", shape_and_strides(tensor));
    has_copies_ = true;
    return to_copy_back_.emplace_back(Tensor(desc), &tensor).first;
  });
}

// The target refuses overlaps too, but sees only the copies.
void Call::refuse_hidden_overlaps() const {
  const auto meet = [](const Foreign& a, const Foreign& b) {
    return a.device == Device::cpu && b.device == Device::cpu && share_memory(a, b);
  };
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    for (std::size_t j = 0; j < inputs_.size(); ++j) {
      if (target_.may_run_in_place() && i == 0 && j == 0 && is_same_view(outputs_[0], inputs_[0]))
        continue;
      if (meet(outputs_[i], inputs_[j]))
        fail("output {} overlaps input {}; they must be apart", target_.output(i).name,
             target_.input(j).name);
    }
    for (std::size_t j = 0; j < i; ++j) {
      if (meet(outputs_[i], outputs_[j]))
        fail("outputs {} and {} overlap; they must be apart", target_.output(j).name,
             target_.output(i).name);
    }
  }
}

bool Call::is_cut(const TargetPort& port) const {
  return cuts_for_ != nullptr && port.counted_by >= 0 &&
         cuts_its_rows(output_views_[port.counted_by].shape());
}

void Call::make_outputs(AllocatingBinding& binding, bool only_results) {
  if (only_results) cuts_for_ = &binding;
  target_.add_output_views(input_views_, output_views_);
  for (std::size_t i = 0; i < target_.outputs(); ++i) {
    const TargetPort port = target_.output(i);
    const TensorDesc desc = output_views_[i].desc();
    if (port.format.device == Device::cpu && (is_cut(port) || (only_results && port.is_internal))) {
      if (!staged_) staged_.emplace();
      output_views_[i] = staged_->take(i, desc);
      continue;
    }
    // A node has at most one such port.
    const std::optional<TensorView> zeros = port.is_mostly_zero && port.format.device == Device::cpu
                                                ? binding.make_zeros(i, desc)
                                                : std::nullopt;
    is_over_zeros_ = is_over_zeros_ || zeros.has_value();
    output_views_[i] = zeros ? *zeros : binding.make_output(i, desc, port.format.device);
    if (port.format.device == Device::cpu && !zeros) ask_for_huge_pages(output_views_[i]);
  }
}

void Call::execute(Context& context) const {
  // A first output that is cut means that no filler is seen.
  const bool skips_filler = target_.outputs() > 0 && is_cut(target_.output(0));
  target_.execute(context, input_views_, output_views_,
                  is_over_zeros_ ? Filler::over_zeros
                  : skips_filler ? Filler::skipped
                                 : Filler::written);
}

void Call::finish() {
  for (const auto& [dense, strided] : to_copy_back_)
    copy_elements(Foreign::of(dense, Device::cpu), *strided);
  if (cuts_for_ != nullptr) cut_outputs();
}

void Call::cut_outputs() {
  for (std::size_t i = 0; i < output_views_.size(); ++i) {
    const TargetPort port = target_.output(i);
    if (port.is_internal || !is_cut(port)) continue;
    const TensorView &whole = output_views_[i], &count = output_views_[port.counted_by];
    const bool count_is_here = target_.output(port.counted_by).format.device == Device::cpu;
    const Shape shape =
        with_rows(whole.shape(), count_is_here ? load_integer(count.data(), count.type(), 0)
                                               : cuts_for_->read_count(port.counted_by));
    if (port.format.device != Device::cpu) {
      cuts_for_->keep_rows(i, shape[0]);
      continue;
    }
    const TensorView rows =
        cuts_for_->make_output(i, {shape, whole.type(), whole.layout()}, Device::cpu);
    std::copy_n(whole.data<char>(), rows.desc().bytes(), rows.data<char>());
  }
}

}  // namespace roikit::host
