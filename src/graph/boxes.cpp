#include "src/graph/boxes.hpp"

#include "runtime/operator.hpp"

namespace roikit::graph {

std::optional<BoxRowsParams> adapter_for(const Model& model, const Node& reader, std::size_t port,
                                         std::span<const int> sources) {
  const Port& wanted = reader.input(port);
  const Value& given = model.values[sources[port]];
  if (wanted.role != PortRole::boxes || !carries_images(given)) return std::nullopt;
  // A graph may also name the images itself, as a source of their own.
  const bool lacks_images =
      wanted.images_in >= 0 && (wanted.images_in >= std::ssize(sources) ||
                                model.values[sources[wanted.images_in]].shape.rank() != 1);
  if (!wanted.image_first && !lacks_images) return std::nullopt;
  return BoxRowsParams{.by_image = given.images == no_value,
                       .image_first = wanted.image_first,
                       .rotated = wanted.rotated};
}

NodePtr reader_for(const Model& model, const NodePtr& reader, std::span<const int> sources) {
  const auto* own = dynamic_cast<const Operator*>(reader.get());
  if (own == nullptr) return reader;
  for (std::size_t port = 0; port < sources.size(); ++port) {
    if (own->input(port).role != PortRole::boxes || !carries_images(model.values[sources[port]]))
      continue;
    if (NodePtr twin = own->for_any_batch()) return twin;
  }
  return reader;
}

}  // namespace roikit::graph
