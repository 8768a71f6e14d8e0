#include "nodes/pooling/cpu/packer.hpp"

namespace roikit {
namespace {

constexpr Format slab_format{DataType::f32, Layout::nspc};
constexpr Format detour_format{DataType::f32, Layout::ncsp};
constexpr int64_t plane_read_ahead = 8 * cache_line, pixels_read_ahead = 8;

// The pixels that one turn of the detour takes. Each block is a stream, and wants a long run.
int64_t detour_pixels(const PoolProblem& problem) {
  return block_of(problem.layout) != 0 ? 512 : 32;
}

// The channels that one turn of the detour takes, before they are widened to whole blocks.
int64_t detour_span(const PoolShape& shape, int lanes) {
  return shape.grouping == Grouping::per_bin ? int64_t{lanes} * shape.group_count() : lanes;
}

Place image_of(const Packer::Work& work) {
  const PoolProblem& p = work.problem;
  return Place(p.x, {p.type, p.layout}, p.channels, p.map_pixels()).at(work.image, 0, 0);
}

Place planes_of(const Packer::Work& work) {
  return {work.detour, detour_format, 1, detour_pixels(work.problem)};
}

}  // namespace

bool Packer::detours(const PoolShape& shape, const PoolProblem& problem) {
  if (problem.layout == Layout::ncsp) return false;
  if (shape.grouping == Grouping::none) return false;
  if (shape.grouping == Grouping::per_bin && shape.group_count() > 1) return true;
  // A cell's or a class's channels are neighbours, but a plain move must start on a block.
  const int block = block_of(problem.layout);
  return block != 0 && problem.depth / problem.classes % block != 0 &&
         (shape.grouping == Grouping::per_cell || problem.classes > 1);
}

int64_t Packer::detour_size(const PoolShape& shape, const PoolProblem& problem, int lanes) {
  if (!detours(shape, problem)) return 0;
  return (detour_span(shape, lanes) + int64_t{2} * block_of(problem.layout)) *
         detour_pixels(problem);
}

Packer::Packer(Isa isa, const PoolShape& shape, const PoolProblem& problem, int lanes)
    : shape_(shape), lanes_(lanes), detours_(detours(shape, problem)) {
  const Format input{problem.type, problem.layout};
  // The hardware prefetcher follows about 16 streams, and each plane is one.
  strip_ = problem.layout == Layout::ncsp ? std::min(lanes, 16) : lanes;
  const auto mover = [&](int count) {
    const int padding = count == strip_ && lanes > strip_ ? 0 : stride_for(lanes) - lanes;
    return Mover(isa, detours_ ? detour_format : input, slab_format, count, Mover::many_pixels,
                 problem.layout == Layout::ncsp, pads(shape, problem) ? count + padding : 0);
  };
  to_slab_ = mover(strip_);
  if (lanes % strip_ != 0) rest_to_slab_ = mover(lanes % strip_);
  if (!detours_) return;
  const int block = block_of(problem.layout);
  to_detour_ = Mover(isa, input, detour_format,
                     block != 0 ? block : static_cast<int>(detour_span(shape, lanes)),
                     Mover::many_pixels, block == 0);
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
  for (int lane = 0; lane < lanes_; lane += strip_) {
    const Mover& move = lane + strip_ <= lanes_ ? to_slab_ : rest_to_slab_;
    work.touched.for_runs(group * pixels, pixels, [&](int64_t first, int64_t count) {
      move(source.at(0, lane, first), target.at(0, lane, first), count, plane_read_ahead);
    });
  }
}

void Packer::prepare(const Work& work, int group) const {
  if (packs_groups_singly(shape_, work.problem)) return pack_plane(work, group, 0);
  if (group == 0) pack_all(work);
}

// Moves just the blocks that hold a touched group of some lane. The buffer starts on a block.
void Packer::blocks_to_planes(const Work& work, const Turn& turn, int64_t first_touched,
                              int64_t last_touched) const {
  const int64_t block = block_of(work.problem.layout);
  const auto block_start = [&](int64_t lane, int64_t group) {
    return input_channel(shape_, work.problem.depth, work.first_d + lane, group) / block * block;
  };
  const Place image = image_of(work), planes = planes_of(work);
  const int64_t start = block_start(0, turn.first_group);
  int64_t channel = start;  // all before it have been moved, or are not needed
  for (int64_t lane = 0; lane < lanes_; ++lane) {
    const int64_t last = block_start(lane, last_touched);
    for (channel = std::max(channel, block_start(lane, first_touched)); channel <= last;
         channel += block)
      to_detour_(image.at(0, channel, turn.first_pixel), planes.at(0, channel - start, 0),
                 turn.pixels);
  }
}

void Packer::pack_by_detour(const Work& work, const Turn& turn) const {
  const auto start_of = [&](int64_t group) {
    return group * work.problem.map_pixels() + turn.first_pixel;
  };
  const auto is_touched = [&](int64_t group) {
    return work.touched.any(start_of(group), turn.pixels);
  };
  int64_t first_touched = turn.first_group, last_touched = turn.first_group + turn.groups - 1;
  while (first_touched <= last_touched && !is_touched(first_touched)) ++first_touched;
  while (first_touched < last_touched && !is_touched(last_touched)) --last_touched;
  if (first_touched > last_touched) return;

  const int64_t first_channel =
      input_channel(shape_, work.problem.depth, work.first_d, turn.first_group);
  const int block = block_of(work.problem.layout);
  if (block != 0) {
    blocks_to_planes(work, turn, first_touched, last_touched);
  } else {
    const Place image = image_of(work);
    to_detour_(image.at(0, first_channel, turn.first_pixel), planes_of(work), turn.pixels,
               image.bytes(image.strides.pixel * pixels_read_ahead));
  }
  const int64_t first_plane = block != 0 ? first_channel % block : 0;
  for (int64_t group = first_touched; group <= last_touched; ++group) {
    Place source = planes_of(work).at(0, first_plane + group - turn.first_group, 0);
    source.strides.block *= turn.groups;
    const Place target = slab_at(work, group, turn.first_pixel);
    work.touched.for_runs(start_of(group), turn.pixels, [&](int64_t first, int64_t count) {
      to_slab_(source.at(0, 0, first), target.at(0, 0, first), count);
    });
  }
}

void Packer::pack_all(const Work& work) const {
  const int groups = shape_.group_count();
  const int together = detours_ && shape_.grouping == Grouping::per_bin ? groups : 1;
  const int64_t pixels = work.problem.map_pixels(), step = detour_pixels(work.problem);
  for (int group = 0; group < groups; group += together) {
    if (!detours_) {
      pack_plane(work, group, group);
      continue;
    }
    for (int64_t first = 0; first < pixels; first += step) {
      // The last run moves back rather than be too short for the kernels.
      const int64_t count = std::min({round_up(pixels - first, Mover::many_pixels), step, pixels});
      pack_by_detour(work, {.first_group = group,
                            .groups = together,
                            .first_pixel = std::min(first, pixels - count),
                            .pixels = count});
    }
  }
}

}  // namespace roikit
