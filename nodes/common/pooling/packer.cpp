#include "nodes/common/pooling/packer.hpp"

namespace roikit {
namespace {

constexpr Format slab_format{DataType::f32, Layout::nspc};
constexpr Format detour_format{DataType::f32, Layout::ncsp};
#define detour_pixels int64_t(atoi(getenv("DP")))
// A transpose visits each line of the slab more than once, so a run's lines must stay in L1.
#define run_bytes int64_t(atoi(getenv("RB")))

// The channels that one turn of the detour takes, before they are widened to whole blocks.
int64_t detour_span(const PoolShape& shape, int lanes) {
  return shape.grouping == Grouping::per_bin ? int64_t{lanes} * shape.group_count() : lanes;
}

Place image_of(const Packer::Work& work) {
  const PoolProblem& p = work.problem;
  return Place(p.x, {p.type, p.layout}, p.channels, p.map_pixels()).at(work.image, 0, 0);
}

}  // namespace

bool Packer::detours(const PoolShape& shape, const PoolProblem& problem) {
  if (problem.layout == Layout::ncsp) return false;
  if (shape.grouping == Grouping::per_bin) return true;
  const int block = block_of(problem.layout);
  return shape.grouping == Grouping::per_cell && block != 0 && problem.depth % block != 0;
}

int64_t Packer::detour_size(const PoolShape& shape, const PoolProblem& problem, int lanes) {
  if (!detours(shape, problem)) return 0;
  return (detour_span(shape, lanes) + int64_t{2} * block_of(problem.layout)) * detour_pixels;
}

Packer::Packer(Isa isa, const PoolShape& shape, const PoolProblem& problem, int lanes)
    : shape_(shape), lanes_(lanes), detours_(detours(shape, problem)) {
  const Format input{problem.type, problem.layout};
  to_slab_ = Mover(isa, detours_ ? detour_format : input, slab_format, lanes);
  if (!detours_) return;
  const int block = block_of(problem.layout);
  to_detour_ =
      Mover(isa, input, detour_format,
            block != 0 ? block : static_cast<int>(detour_span(shape, lanes)), TouchedMap::tile);
}

Place Packer::slab_at(const Work& work, int64_t plane, int64_t pixel) const {
  return Place(work.slab, slab_format, stride_for(lanes_), work.problem.map_pixels())
      .at(plane, 0, pixel);
}

void Packer::pack_plane(const Work& work, int group, int64_t plane) const {
  const int64_t pixels = work.problem.map_pixels();
  Place source =
      image_of(work).at(0, input_channel(shape_, work.problem.depth, work.first_d, group), 0);
  if (shape_.grouping == Grouping::per_bin) source.strides.block *= shape_.group_count();
  const Place target = slab_at(work, plane, 0);
  const int64_t longest = source.format.layout == Layout::ncsp
                              ? round_up(run_bytes / target.bytes(target.strides.pixel), 16)
                              : pixels;
  work.touched.for_runs(group * pixels, pixels, longest, [&](int64_t first, int64_t count) {
    to_slab_(source.at(0, 0, first), target.at(0, 0, first), count);
  });
}

void Packer::pack_group(const Work& work, int group) const { pack_plane(work, group, 0); }

void Packer::pack_by_detour(const Work& work, int first_group, int groups, int64_t pixel,
                            int64_t count) const {
  const Place image = image_of(work), planes(work.detour, detour_format, 1, detour_pixels);
  const int64_t first = input_channel(shape_, work.problem.depth, work.first_d, first_group);
  const int64_t span = detour_span(shape_, lanes_), block = block_of(image.format.layout);
  const int64_t start = block != 0 ? first / block * block : first;
  for (int64_t c = start; c < first + span; c += block != 0 ? block : span) {
    to_detour_(image.at(0, c, pixel), planes.at(0, c - start, 0), count);
  }
  for (int g = 0; g < groups; ++g) {
    Place source = planes.at(0, first - start + g, 0);
    source.strides.block *= groups;
    to_slab_(source, slab_at(work, first_group + g, pixel), count);
  }
}

void Packer::pack_all(const Work& work) const {
  const int groups = shape_.group_count();
  const int together = detours_ && shape_.grouping == Grouping::per_bin ? groups : 1;
  for (int group = 0; group < groups; group += together) {
    if (!detours_) {
      pack_plane(work, group, group);
      continue;
    }
    work.touched.for_runs(
        0, work.problem.map_pixels(), detour_pixels,
        [&](int64_t first, int64_t count) { pack_by_detour(work, group, together, first, count); });
  }
}

}  // namespace roikit
