#include "nodes/sampling/problem.hpp"

#include <numeric>

#include "base/limits.hpp"

namespace roikit::sampling {
namespace {

const TensorView& locations_in(Views inputs) { return inputs[inputs.size() - 2]; }

void check_value(const Shape& value) {
  if (value.rank() != 4 || value[1] < 1 || value[2] < 1 || value[3] < 1)
    fail("value has shape {}; must be [N, S, M, D], with S, M and D at least 1", to_string(value));
  if (value[1] > max_pixels || value[2] > max_channels / value[3])
    fail("value has shape {}; the limits are 2^30 for S and 2^24 for M*D", to_string(value));
}

void check_levels(const Params& params, Views inputs) {
  const Shape& shapes = inputs[1].shape();
  if (shapes.rank() != 2 || shapes[1] != 2 || shapes[0] < 1 || shapes[0] > max_levels) {
    fail("shapes has shape {}; must be [L, 2], with from 1 to {} levels", to_string(shapes),
         max_levels);
  }
  if (params.has_starts && inputs[2].shape() != Shape{shapes[0]}) {
    fail("starts has shape {}; must be [{}], with an entry for each level",
         to_string(inputs[2].shape()), shapes[0]);
  }
}

void check_shares(const std::vector<int>& shares, int64_t levels, int64_t points) {
  if (shares.empty()) {
    if (points % levels == 0) return;
    fail(
        "locations has {} points; with no num_points_list, must have as many for each of {} levels",
        points, levels);
  }
  const int64_t total = std::accumulate(shares.begin(), shares.end(), int64_t{0});
  if (std::ssize(shares) != levels || total != points) {
    fail(
        "num_points_list has {} points on {} levels; must have the {} of locations on the {} of "
        "shapes",
        total, shares.size(), points, levels);
  }
}

}  // namespace

void check_shapes(const Params& params, Views inputs) {
  const Shape &value = inputs[0].shape(), &locations = locations_in(inputs).shape();
  check_value(value);
  check_levels(params, inputs);
  const int64_t levels = inputs[1].shape()[0];
  const bool by_level =
      params.has_starts || (locations.rank() == 6 && params.points_per_level.empty());
  const int rank = by_level ? 6 : 5;
  if (locations.rank() != rank || locations[0] != value[0] || locations[2] != value[2] ||
      locations[rank - 1] != 2 || (by_level && locations[3] != levels)) {
    fail("locations has shape {}; must be [{}, Q, {}, {}, 2]", to_string(locations), value[0],
         value[2], by_level ? fmt::format("{}, P", levels) : "K");
  }
  const int64_t shared_by = by_level ? levels : 1, each = locations[rank - 2];
  if (each < 1 || each > max_points / shared_by) {
    fail("locations has shape {}; a head must have from 1 to {} points", to_string(locations),
         max_points);
  }
  if (!by_level) check_shares(params.points_per_level, levels, each);
  const Shape wanted = std::span(locations.begin(), rank - 1);
  if (const Shape& weights = inputs[inputs.size() - 1].shape(); weights != wanted)
    fail("weights has shape {}; must be {}, as in locations", to_string(weights),
         to_string(wanted));
  if (value[0] > 0 && locations[1] > max_boxes / value[2] / value[0])
    fail("locations has shape {}; the limit is 2^31 - 1 for N*Q*M", to_string(locations));
}

Problem Problem::of(const Params& params, Views inputs) {
  const TensorView &value = inputs[0], &shapes = inputs[1], &locations = locations_in(inputs);
  const TensorView& weights = inputs[inputs.size() - 1];
  const Shape& sizes = locations.shape();
  Problem p{.images = value.shape()[0],
            .pixels = value.shape()[1],
            .heads = value.shape()[2],
            .channels = value.shape()[3],
            .queries = sizes[1],
            .level_count = static_cast<int>(shapes.shape()[0]),
            .points = static_cast<int>(sizes.rank() == 6 ? sizes[3] * sizes[4] : sizes[3]),
            .type = value.type(),
            .value = value.data(),
            .locations = {locations.data(), locations.type()},
            .weights = {weights.data(), weights.type()},
            .discrete = params.discrete,
            .nan_from = params.nan_from,
            .level_inputs = {shapes.data(), params.has_starts ? inputs[2].data() : nullptr,
                             shapes.type(), inputs[2].type()},
            .levels = {}};
  int32_t end = 0;
  for (int i = 0; i < p.level_count; ++i) {
    end += params.points_per_level.empty() ? p.points / p.level_count : params.points_per_level[i];
    p.levels[i].points_end = end;
  }
  return p;
}

Problem& Problem::read_levels() {
  const bool has_starts = level_inputs.starts != nullptr;
  int64_t total = 0;
  for (int i = 0; i < level_count; ++i) {
    Level& level = levels[i].level;
    const Fault fault =
        level_inputs.read(i, has_starts ? level_inputs.start_of(i) : 0, pixels, level);
    if (fault.kind != Fault::none) refuse(fault);
    if (!has_starts) level.start = static_cast<int32_t>(total);
    total += int64_t{level.height} * level.width;
  }
  if (!has_starts && total != pixels)
    fail("shapes makes {} pixels in all; must make the {} of value", total, pixels);
  return *this;
}

}  // namespace roikit::sampling
