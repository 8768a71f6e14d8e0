// The kernels of torch.ops.roikit. All take `(Tensor[] inputs, str attributes, bool
// channels_last)`, and a gradient then `SymInt[] shapes`. They return `Tensor[]`.
#include <array>

#include "base/fail.hpp"
#include "plugins/torch/call.hpp"
#include "plugins/torch/nodes.hpp"
#include "plugins/torch/operators.hpp"
#include "runtime/host/node_text.hpp"

namespace roikit::torch {
namespace {

struct Entry {
  std::string_view name, op;
  bool optional_outputs = false;
};

constexpr std::array entries{Entry{"roi_align", "RoiAlign"},
                             Entry{"roi_align_backward", "RoiAlignBackward"},
                             Entry{"multi_level_roi_align", "MultiLevelRoiAlign"},
                             Entry{"multi_level_roi_align_backward", "MultiLevelRoiAlignBackward"},
                             Entry{"roi_align_rotated", "RoiAlignRotated"},
                             Entry{"roi_align_rotated_backward", "RoiAlignRotatedBackward"},
                             Entry{"roi_pool", "RoiPool"},
                             Entry{"roi_pool_with_argmax", "RoiPool", true},
                             Entry{"roi_pool_backward", "RoiPoolBackward"},
                             Entry{"ps_roi_align", "PsRoiAlign"},
                             Entry{"ps_roi_align_backward", "PsRoiAlignBackward"},
                             Entry{"ps_roi_pool", "PsRoiPool"},
                             Entry{"ps_roi_pool_like_torchvision", "PsRoiPool"},
                             Entry{"ps_roi_pool_backward", "PsRoiPoolBackward"},
                             Entry{"deformable_attention", "DeformableAttention"},
                             Entry{"deformable_attention_backward", "DeformableAttentionBackward"},
                             Entry{"nms", "Nms"},
                             Entry{"match", "Match"}};

// NOLINTBEGIN(performance-no-int-to-ptr): a Word holds a handle

// These two take over what the word holds.
std::vector<Word> items_of(Word word) {
  auto* const list = reinterpret_cast<StableListOpaque*>(word);
  std::size_t size = 0;
  check(abi().torch_list_size(list, &size), "read a list");
  std::vector<Word> items(size);
  for (std::size_t i = 0; i < size; ++i)
    check(abi().torch_list_get_item(list, i, &items[i]), "read a list");
  abi().torch_delete_list(list);
  return items;
}

std::string text_of(Word word) {
  auto* const handle = reinterpret_cast<StringOpaque*>(word);
  const char* characters = nullptr;
  check(abi().torch_string_c_str(handle, &characters), "read a string");
  std::string text(characters);
  abi().torch_delete_string(handle);
  return text;
}

// NOLINTEND(performance-no-int-to-ptr)

Word list_of(std::vector<Tensor> tensors) {
  StableListOpaque* list = nullptr;
  check(abi().torch_new_list_reserve_size(tensors.size(), &list), "make a list");
  for (Tensor& tensor : tensors)
    check(abi().torch_list_push_back(list, tensor.release()), "make a list");
  return reinterpret_cast<Word>(list);
}

void run(const Entry& entry, Word* stack, std::uint64_t arguments) try {
  why_declined().clear();
  std::vector<Tensor> held;
  std::vector<Handle> inputs;
  for (const Word item : items_of(stack[0]))
    inputs.push_back(held.emplace_back(handle_in(item)).handle());
  const std::pair key(entry.op, text_of(stack[1]));
  const std::vector<Word> words = arguments > 3 ? items_of(stack[3]) : std::vector<Word>();
  const std::vector<std::int64_t> shapes(words.begin(), words.end());
  const host::PrimitiveCache& node = node_for(
      key, [&] { return declining([&] { return host::node_from_text(key.first, key.second); }); });
  stack[0] = list_of(call(node, {.inputs = inputs,
                                 .map_shapes = shapes,
                                 .channels_last = static_cast<std::uint8_t>(stack[2]) != 0,
                                 .optional_outputs = entry.optional_outputs}));
} catch (const Error& error) {
  raise(error);
}

// A kernel is a bare function, so each entry needs its own.
template <std::size_t... index>
constexpr std::array<BoxedKernel, sizeof...(index)> kernels_of(std::index_sequence<index...>) {
  return {[](Word* stack, std::uint64_t arguments, std::uint64_t /*results*/) {
    run(entries[index], stack, arguments);
  }...};
}

}  // namespace

BoxedKernel own_kernel(std::string_view name) {
  constexpr std::array kernels = kernels_of(std::make_index_sequence<entries.size()>());
  const auto* const found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : kernels.at(found - entries.begin());
}

}  // namespace roikit::torch
