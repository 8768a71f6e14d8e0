// Makes shortlists on the CPU, in one pass over the scores in the order in which they lie.
//
// Vectors compare the scores with a *bar*, and only those that reach it are looked at singly. The
// bar starts from a sample's guess, and rises whenever twice as many have been found as are wanted.
#pragma once

#include <functional>

#include "nodes/selection/heads/shortlists.hpp"
#include "nodes/selection/ranking.hpp"
#include "runtime/parallel.hpp"

namespace roikit {

template <class Task>
class CpuShortlists {
 public:
  CpuShortlists(Isa isa, Task& task, Carver& carver, int threads)
      : isa_(isa),
        task_(task),
        threads_(threads),
        wanted_(task.shortlists.length),
        lists_(task.maps.images * task.maps.level_count),
        room_(2 * wanted_ + scan_piece) {
    // Threads share a large level. Each finds a whole shortlist of its part, so parts must be far
    // longer than that.
    constexpr int64_t shortest_part = 1 << 18, shortlists_a_part = 16;
    int64_t largest = 0;
    for (int i = 0; i < task.maps.level_count; ++i)
      largest = std::max(largest, task.maps.levels[i].scores.strides.image);
    parts_ = std::clamp<int64_t>(largest / std::max(shortest_part, shortlists_a_part * wanted_), 1,
                                 threads);
    task.shortlists.lay_out(carver, lists_);
    found_ = carver.take<Key>(lists_ * parts_ * room_);
    counts_ = carver.take<int64_t>(lists_ * parts_);
  }

  void run(Context& context) const {
    const auto scores = static_cast<double>(task_.maps.images) * task_.maps.anchors *
                        task_.maps.classes;  // each takes about a cycle
    const int workers = useful_threads(threads_, scores);
    parallel_tasks(context, workers, lists_ * parts_, [&](int64_t task, int /*worker*/) {
      counts_[task] = find_best(part_of(task / parts_, task % parts_), found_ + task * room_);
    });
    for (int64_t list = 0; list < lists_; ++list) join_parts(list);
  }

 private:
  // The elements [first, end) of one image's scores of one level.
  struct Part {
    int64_t image;
    int level;
    int64_t first, end;
  };

  const HeadMap& map_of(const Part& part) const { return task_.maps.levels[part.level].scores; }

  Part part_of(int64_t list, int64_t part) const {
    Part all{list / task_.maps.level_count, static_cast<int>(list % task_.maps.level_count), 0, 0};
    const Strides& strides = map_of(all).strides;
    if (task_.maps.layout != Layout::nspc)
      all.first = (task_.first_channel >> strides.block_bits) * strides.block;
    // A part starts with a whole pixel of a block, so that a lane keeps its place in a word.
    const int64_t step = round_up(ceil_div(strides.image - all.first, parts_), scan_piece);
    const int64_t first = std::min(all.first + part * step, strides.image);
    return {all.image, all.level, first, std::min(first + step, strides.image)};
  }

  // Returns their number.
  int64_t find_best(const Part& part, Key* keys) const {
    const float guess = guess_bar(part);
    const int64_t count = find_from(guess, part, keys);
    return count < wanted_ && guess > task_.least ? find_from(task_.least, part, keys) : count;
  }

  // A score that enough of the part's candidates are all but sure to reach.
  float guess_bar(const Part& part) const {
    constexpr int samples = 512;
    const int64_t size = part.end - part.first;
    if (size < 2 * std::max<int64_t>(wanted_, samples)) return task_.least;
    const double expected = static_cast<double>(samples * wanted_) / static_cast<double>(size);
    const auto rank = static_cast<int>(expected + 3 * std::sqrt(expected) + 2);
    std::array<Key, samples> keys;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (uint32_t i = 0; i < samples; ++i) {
      // Multiples of the golden ratio spread evenly, and keep in step with no row or channel.
      constexpr uint32_t golden_ratio = 0x9e3779b9;
      const int64_t element = part.first + (size * uint32_t{i * golden_ratio} >> 32);
      const float value = map_of(part).values[part.image * map_of(part).strides.image + element];
      keys[i] = key_of_element(task_, part.image, part.level, element, value, task_.least);
    }
    std::nth_element(keys.begin(), keys.begin() + rank, keys.end(), std::greater());
    return keys[rank] == 0 ? task_.least : score_of(keys[rank]);
  }

  // A bit for each of 64 places in a block that holds a channel of candidates.
  std::uint64_t wanted_lanes(const HeadLevel& level, int64_t block) const {
    const int lanes = block_of(task_.maps.layout);
    const auto before = [&](int64_t channel) {
      return (std::uint64_t{1} << std::clamp<int64_t>(channel - block * lanes, 0, lanes)) - 1;
    };
    const std::uint64_t once_a_pixel = UINT64_MAX / ((std::uint64_t{1} << lanes) - 1);
    return (before(level.channels) & ~before(task_.first_channel)) * once_a_pixel;
  }

  int64_t find_from(float bar, const Part& part, Key* keys) const {
    const HeadLevel& level = task_.maps.levels[part.level];
    const Strides& strides = level.scores.strides;
    Scan scan{level.scores.values, part.image * strides.image, 1, task_.least_value(bar)};
    std::array<uint16_t, scan_piece + 16> places;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    int64_t count = 0;
    for (int64_t first = part.first, end = 0; first < part.end; first = end) {
      end = std::min(part.end, first + scan_piece);
      std::uint64_t lanes = UINT64_MAX;
      if (strides.block_bits > 0) {
        const int64_t block = first / strides.block;
        end = std::min(end, (block + 1) * strides.block);
        lanes = wanted_lanes(level, block);
      }
      const int passing =
          find_passing(isa_, scan, first, static_cast<int>(end - first), places, lanes);
      for (int i = 0; i < passing; ++i) {
        const int64_t element = first + places[i];
        keys[count] = key_of_element(task_, part.image, part.level, element, scan[element], bar);
        count += keys[count] != 0 ? 1 : 0;
      }
      if (count < 2 * wanted_) continue;
      count = keep_best(keys, count);
      bar = score_of(keys[count - 1]);
      scan.least = task_.least_value(bar);
    }
    return keep_best(keys, count);
  }

  // If it drops any, the worst of the others comes last.
  int64_t keep_best(Key* keys, int64_t count) const {
    if (count <= wanted_) return count;
    std::nth_element(keys, keys + wanted_ - 1, keys + count, std::greater());
    return wanted_;
  }

  void join_parts(int64_t list) const {
    Key* const keys = found_ + list * parts_ * room_;
    int64_t count = counts_[list * parts_];
    for (int64_t part = 1; part < parts_; ++part)
      count = std::copy_n(keys + part * room_, counts_[list * parts_ + part], keys + count) - keys;
    count = keep_best(keys, count);
    for (int64_t i = 0; i < wanted_; ++i)
      task_.shortlists.put(list * wanted_ + i, i < count ? keys[i] : 0);
  }

  Isa isa_;
  const Task& task_;
  int threads_;
  int64_t wanted_, lists_;
  int64_t room_, parts_;  // the keys that a part can hold, and the parts of a list
  Key* found_;
  int64_t* counts_;
};

}  // namespace roikit
