// The kernels that stand in for torchvision's. They are registered once and for good, since
// removing one would free it under a thread that runs it. What they do not serve goes to
// torchvision's own kernel, which python/roikit/_torch/drop_in.py keeps as `roikit_stock::<name>`.
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <numeric>

#include "plugins/torch/call.hpp"
#include "plugins/torch/nodes.hpp"
#include "plugins/torch/operators.hpp"
#include "roikit/operators.hpp"

namespace roikit::torch {
namespace {

// What each of torchvision's arguments is to roikit.
enum class Role : char {
  input = 'T',
  channel_map = 'M',  // which channel each bin read. roikit knows that without it
  scale = 's',
  threshold = 't',
  bins = 'b',
  map_size = 'n',
  ratio = 'r',
  aligned = 'a',
};

enum class Second { none, argmax, channel_map };

struct Entry {
  std::string_view name, op, roles;
  Second second = Second::none;
};

constexpr std::array entries{Entry{"roi_align", "RoiAlign", "TTsbbra"},
                             Entry{"_roi_align_backward", "RoiAlignBackward", "TTsbbnnnnra"},
                             Entry{"roi_pool", "RoiPool", "TTsbb", Second::argmax},
                             Entry{"_roi_pool_backward", "RoiPoolBackward", "TTTsbbnnnn"},
                             Entry{"ps_roi_align", "PsRoiAlign", "TTsbbr", Second::channel_map},
                             Entry{"_ps_roi_align_backward", "PsRoiAlignBackward", "TTMsbbrnnnn"},
                             Entry{"ps_roi_pool", "PsRoiPool", "TTsbb", Second::channel_map},
                             Entry{"_ps_roi_pool_backward", "PsRoiPoolBackward", "TTMsbbnnnn"},
                             Entry{"nms", "Nms", "TTt"}};
constexpr std::size_t most_arguments = 11;

constexpr char type_of(Role role) {
  if (role == Role::input || role == Role::channel_map) return 'T';
  if (role == Role::scale || role == Role::threshold) return 'f';
  return role == Role::aligned ? 'b' : 'i';
}

std::atomic<bool> is_on{false};
thread_local bool steps_aside = false;
thread_local std::string torchvisions_error;
std::array<std::atomic<std::uint64_t>, entries.size()> served{};

// A call's arguments, sorted by their roles.
struct Arguments {
  std::array<Handle, 3> inputs{};
  std::array<std::int64_t, 4> map_shape{};
  std::size_t input_count = 0, size_count = 0;
  std::array<Word, most_arguments> attributes{};  // at their places, among zeros

  Arguments(const Entry& entry, const Word* stack) {
    for (std::size_t i = 0; i < entry.roles.size(); ++i) {
      const Role role{entry.roles[i]};
      if (role == Role::input) {
        inputs.at(input_count++) = handle_in(stack[i]);
      } else if (role == Role::map_size) {
        map_shape.at(size_count++) = static_cast<std::int64_t>(stack[i]);
      } else if (role == Role::threshold && describe(inputs[0]).device == Device::cuda) {
        // There torchvision compares in f32, so an IoU of just 0.3 is not above 0.3.
        attributes.at(i) =
            std::bit_cast<Word>(double{static_cast<float>(std::bit_cast<double>(stack[i]))});
      } else if (role != Role::channel_map) {
        attributes.at(i) = role == Role::aligned ? static_cast<std::uint8_t>(stack[i]) : stack[i];
      }
    }
  }
};

NodePtr make(const Entry& entry, const Arguments& arguments) {
  Attributes attributes;
  std::vector<double> bins;
  for (std::size_t i = 0; i < entry.roles.size(); ++i) {
    const Role role{entry.roles[i]};
    const Word word = arguments.attributes.at(i);
    const auto whole = static_cast<double>(static_cast<std::int64_t>(word));
    if (role == Role::scale) attributes["spatial_scale"] = std::bit_cast<double>(word);
    if (role == Role::threshold) attributes["iou_threshold"] = std::bit_cast<double>(word);
    if (role == Role::ratio) attributes["sampling_ratio"] = whole;
    if (role == Role::aligned) attributes["aligned"] = whole;
    if (role == Role::bins) bins.push_back(whole);
  }
  if (!bins.empty()) attributes["output_size"] = bins;
  if (entry.op == "PsRoiPoolBackward") attributes["gradient"] = "torchvision";
  return make_node(entry.op, Dialect::torchvision, attributes);
}

// Writes 0, 1, 2, ... from element `first` on.
void count_into(const Tensor& on_host, std::int64_t first, std::int64_t length) {
  std::int32_t* const values = static_cast<std::int32_t*>(on_host.data()) + first;
  std::iota(values, values + length, 0);
}

// The same on a GPU. They are never freed, since a captured graph may read them.
Tensor counting(const Shape& shape, int gpu) {
  static std::mutex mutex;
  static auto& all = *new std::map<std::pair<int, std::int64_t>, Tensor>;
  const std::lock_guard lock(mutex);
  const auto length = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(shape.elements()));
  Tensor& kept = all[{gpu, length}];
  if (kept.handle() == nullptr) {
    const TensorDesc desc{{length}, DataType::i32};
    const Tensor on_host(desc, -1);
    count_into(on_host, 0, length);
    Tensor there(desc, gpu);
    there.copy_from(on_host.handle());
    kept = std::move(there);
  }
  return kept.start_as(shape);
}

// torchvision's backward pass reads it, if roikit is off by then. It is the same for every box.
Tensor channel_map_of(const Tensor& pooled) {
  const host::Foreign y = describe(pooled.handle());
  Tensor map({y.shape, DataType::i32}, y.gpu);
  const Shape of_a_box{y.shape[1], y.shape[2], y.shape[3]};
  if (y.device == Device::cuda) {
    map.copy_from(counting(of_a_box, y.gpu).handle());
    return map;
  }
  for (std::int64_t row = 0; row < y.shape[0]; ++row)
    count_into(map, row * of_a_box.elements(), of_a_box.elements());
  return map;
}

void leave_to_torchvision(const Entry& entry, Word* stack) {
  torchvisions_error = "torchvision's kernel failed";
  const std::string name = "roikit_stock::" + std::string(entry.name);
  if (abi().torch_call_dispatcher(name.c_str(), "", stack, abi_version) != 0)
    throw std::runtime_error(torchvisions_error);
}

std::vector<Tensor> serve(const Entry& entry, const Word* stack) {
  const Arguments arguments = declining([&] { return Arguments(entry, stack); });
  const std::pair key(&entry, arguments.attributes);
  const host::PrimitiveCache& node =
      node_for(key, [&] { return declining([&] { return make(entry, arguments); }); });
  std::vector<Tensor> outputs =
      call(node, {.inputs = {arguments.inputs.data(), arguments.input_count},
                  .map_shapes = {arguments.map_shape.data(), arguments.size_count},
                  .optional_outputs = entry.second == Second::argmax,
                  .declines_the_reference = true});
  if (entry.second == Second::channel_map) outputs.push_back(channel_map_of(outputs[0]));
  return outputs;
}

void run(std::size_t index, Word* stack) {
  const Entry& entry = entries.at(index);
  why_declined().clear();
  if (!is_on || steps_aside) return leave_to_torchvision(entry, stack);
  const auto drop_arguments = [&] {
    for (std::size_t i = 0; type_of(Role{entry.roles[i]}) == 'T'; ++i)
      abi().aoti_torch_delete_tensor_object(handle_in(stack[i]));
  };
  std::vector<Tensor> outputs;
  try {
    outputs = serve(entry, stack);
  } catch (const Error& error) {
    // A bad batch index is found only as the call runs. It is raised, since torchvision would read
    // out of bounds.
    if (!why_declined().empty()) return leave_to_torchvision(entry, stack);
    drop_arguments();
    raise(error);
  }
  drop_arguments();
  for (std::size_t i = 0; i < outputs.size(); ++i) stack[i] = outputs[i].release();
  ++served.at(index);
}

// A kernel is a bare function, so each entry needs its own.
template <std::size_t... index>
constexpr std::array<BoxedKernel, sizeof...(index)> kernels_of(std::index_sequence<index...>) {
  return {[](Word* stack, std::uint64_t /*arguments*/, std::uint64_t /*results*/) {
    run(index, stack);
  }...};
}

std::size_t index_of(std::string_view name) {
  return std::ranges::find(entries, name, &Entry::name) - entries.begin();
}

}  // namespace

BoxedKernel drop_in_kernel(std::string_view name, std::string_view arguments) {
  constexpr std::array kernels = kernels_of(std::make_index_sequence<entries.size()>());
  const std::size_t index = index_of(name);
  const auto type_of_letter = [](char role) { return type_of(Role{role}); };
  const bool is_known = index < entries.size() &&
                        std::ranges::equal(entries.at(index).roles, arguments, {}, type_of_letter);
  return is_known ? kernels.at(index) : nullptr;
}

void switch_drop_in(bool on) { is_on = on; }
void step_aside_on_this_thread() { steps_aside = true; }
void note_torchvisions_error(const char* message) { torchvisions_error = message; }

std::uint64_t calls_served(std::string_view name, bool reset) {
  const std::size_t index = index_of(name);
  if (index == entries.size()) return 0;
  return reset ? served.at(index).exchange(0) : served.at(index).load();
}

}  // namespace roikit::torch
