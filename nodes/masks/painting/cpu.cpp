// Masks on the CPU. A task is one mask: all are placed, and then all are painted.
#include <numeric>

#include "jit/x86/compiled.hpp"
#include "nodes/masks/painting/brush.hpp"
#include "nodes/masks/painting/placement.hpp"
#include "nodes/masks/painting/run_lengths.hpp"
#include "runtime/parallel.hpp"

namespace roikit::masks {
namespace {

// The window outside which a plane is zero. `is_set(index)` reads a pixel, and `columns` has room
// for a row.
template <class IsSet>
Window held_by(Size plane, std::uint8_t* __restrict columns, const IsSet& is_set) {
  std::fill_n(columns, plane.width, 0);
  Range rows{plane.height, 0};
  for (int row = 0; row < plane.height; ++row) {
    const int64_t first = int64_t{row} * plane.width;
    std::uint8_t any = 0;
    for (int i = 0; i < plane.width; ++i) any |= is_set(first + i);
    if (any == 0) continue;
    for (int i = 0; i < plane.width; ++i) columns[i] |= is_set(first + i);
    rows = {std::min(rows.first, row), row + 1};
  }
  Range x{0, plane.width};
  while (x.size() > 0 && columns[x.first] == 0) ++x.first;
  while (x.size() > 0 && columns[x.end - 1] == 0) --x.end;
  return {x, rows};
}

class Painting {
 public:
  /// Lays its memory out with `carver`, which need have none if it is not to run.
  Painting(const Job& job, Isa isa, Carver& carver, int threads)
      : job_(job),
        isa_(isa),
        workers_(static_cast<int>(std::clamp<int64_t>(job.rows.all, 1, threads))) {
    const int64_t masks = job.rows.all;
    placements_ = carver.take<Placement<float>>(masks);
    starts_ = carver.take<int64_t>(masks + 1);
    text_starts_ = carver.take<int64_t>(masks + 1);
    if (job.output == MaskOutput::run_lengths)
      words_ = carver.take<uint32_t>(masks * ColumnBits::words_for(Window::all_of(job.picture)));
    if (job.source == Job::Source::prototypes && job.planes.type != DataType::f32 && masks > 0)
      widened_size_ = masks / job.rows.of_an_image * job.channels * job.plane.pixels();
    widened_ = carver.take<float>(widened_size_);
    Carver one;
    [[maybe_unused]] const Brush measured(job, nullptr, one);
    worker_bytes_ = one.used();
    worker_memory_ = carver.take<std::byte>(workers_ * worker_bytes_);
  }

  void run(const Call& call) const {
    for (int64_t i = 0; i < widened_size_; ++i) widened_[i] = job_.planes.at<float>(i);
    const bool scans = job_.source == Job::Source::whole_masks;
    for_masks(call, scans ? job_.plane.pixels() / 16 : 0,
              [&](int64_t mask, std::byte* memory) { place_one(mask, memory); });
    int64_t painted = 0;
    starts_[0] = 0;
    for (int64_t mask = 0; mask < job_.rows.all; ++mask) {
      painted += placements_[mask].window.pixels();
      starts_[mask + 1] = starts_[mask] + size_of_mask(placements_[mask].window);
    }
    const bool clears = job_.output == MaskOutput::full && call.filler != Filler::over_zeros;
    const int64_t cycles =
        painted / std::max<int64_t>(job_.rows.all, 1) + (clears ? job_.picture.pixels() / 16 : 0);
    for_masks(call, cycles,
              [&](int64_t mask, std::byte* memory) { paint_one(mask, memory, clears); });
    if (job_.output == MaskOutput::full) return;
    *job_.count =
        job_.output == MaskOutput::cropped ? starts_[job_.rows.all] : write_text(call, cycles);
    if (call.filler == Filler::written)
      std::fill(out_at(*job_.count), out_at(call.outputs[0].shape()[0]), std::byte{0});
  }

 private:
  template <class Body>
  void for_masks(const Call& call, int64_t cycles_a_mask, const Body& body) const {
    const int workers =
        useful_threads(workers_, static_cast<double>(cycles_a_mask * job_.rows.all));
    parallel_tasks(call.context, workers, job_.rows.all, [&](int64_t mask, int worker) {
      run_as(isa_, [&](auto /*width*/) { body(mask, worker_memory_ + worker * worker_bytes_); });
    });
  }

  std::byte* out_at(int64_t element) const {
    return static_cast<std::byte*>(job_.out) +
           element * static_cast<int64_t>(size_of(job_.out_type));
  }

  int64_t size_of_mask(const Window& window) const {
    if (job_.output == MaskOutput::full) return job_.picture.pixels();
    return job_.output == MaskOutput::cropped ? window.pixels() : ColumnBits::words_for(window);
  }

  void place_one(int64_t mask, std::byte* memory) const {
    Window held;
    if (job_.source == Job::Source::whole_masks) {
      const Pixels planes = job_.planes;
      const int64_t first = mask * job_.plane.pixels();
      auto* const columns = reinterpret_cast<std::uint8_t*>(memory);
      if (is_byte(planes.type)) {
        const auto* const bytes = static_cast<const std::uint8_t*>(planes.data) + first;
        held = held_by(job_.plane, columns, [=](int64_t i) { return bytes[i]; });
      } else {
        held = held_by(job_.plane, columns, [=](int64_t i) -> std::uint8_t {
          return planes.at<float>(first + i) != 0 ? 1 : 0;
        });
      }
    }
    placements_[mask] = place<float>(job_, mask, held);
  }

  void paint_one(int64_t mask, std::byte* memory, bool clears) const {
    const Window window = placements_[mask].window;
    const ColumnBits bits = bits_of(mask);
    if (clears) std::fill(out_at(starts_[mask]), out_at(starts_[mask + 1]), std::byte{0});
    if (job_.output == MaskOutput::cropped) job_.write_window(mask, window);
    if (!window.is_empty()) {
      Carver carver(memory);
      const auto* const given = static_cast<const float*>(job_.planes.data);
      Brush(job_, widened_size_ > 0 ? widened_ : given, carver)
          .paint(mask, placements_[mask], [&](int row, const void* pixels) {
            if (job_.output == MaskOutput::run_lengths) {
              add_row(bits, row, static_cast<const std::uint8_t*>(pixels));
            } else {
              write_row(mask, row, pixels);
            }
          });
    }
    if (job_.output == MaskOutput::run_lengths)
      job_.beside[mask] = bits.encode(job_.picture, nullptr);
  }

  void write_row(int64_t mask, int row, const void* pixels) const {
    const auto [x, y] = placements_[mask].window;
    const int64_t first =
        starts_[mask] + (job_.output == MaskOutput::cropped
                             ? int64_t{row} * x.size()
                             : int64_t{y.first + row} * job_.picture.width + x.first);
    if (is_byte(job_.out_type) || job_.out_type == DataType::f32) {
      std::memcpy(out_at(first), pixels, x.size() * size_of(job_.out_type));
      return;
    }
    for (int i = 0; i < x.size(); ++i) job_.store(first + i, static_cast<const float*>(pixels)[i]);
  }

  ColumnBits bits_of(int64_t mask) const {
    return {words_ == nullptr ? nullptr : words_ + starts_[mask], placements_[mask].window};
  }

  static void add_row(const ColumnBits& bits, int row, const std::uint8_t* __restrict pixels) {
    const int width = bits.window.x.size(), bit = row % ColumnBits::rows_a_word;
    uint32_t* __restrict const words = bits.words + int64_t{row / ColumnBits::rows_a_word} * width;
    if (bit == 0) std::fill_n(words, width, 0);
    for (int i = 0; i < width; ++i) words[i] |= pixels[i] != 0 ? 1U << bit : 0;
  }

  // Returns the length of all.
  int64_t write_text(const Call& call, int64_t cycles_to_paint) const {
    text_starts_[0] = 0;
    std::inclusive_scan(job_.beside, job_.beside + job_.rows.all, text_starts_ + 1);
    for_masks(call, cycles_to_paint / 4, [&](int64_t mask, std::byte* /*memory*/) {
      bits_of(mask).encode(job_.picture, static_cast<std::uint8_t*>(job_.out) + text_starts_[mask]);
    });
    return text_starts_[job_.rows.all];
  }

  const Job& job_;
  Isa isa_;
  int workers_;
  Placement<float>* placements_;
  int64_t *starts_, *text_starts_;  // of each mask, in the output or in `words_`; and of its text
  uint32_t* words_ = nullptr;
  float* widened_;  // prototypes of 16 bits, which many masks read
  int64_t widened_size_ = 0, worker_bytes_;
  std::byte* worker_memory_;
};

class Vectors final : public Kernel {
 public:
  Vectors(JobSource source, Isa isa) : source_(std::move(source)), isa_(isa) {}

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    Carver carver;
    const Job job = source_(inputs, {});
    [[maybe_unused]] const Painting measured(job, isa_, carver, threads);
    return static_cast<std::size_t>(carver.used());
  }

  void execute(const Call& call) const override {
    Carver carver(call.scratch);
    const Job job = source_(call.inputs, call.outputs);
    Painting(job, isa_, carver, call.threads).run(call);
  }

 private:
  JobSource source_;
  Isa isa_;
};

}  // namespace

std::unique_ptr<Kernel> make_cpu_painter(JobSource source, Isa isa) {
  return std::make_unique<Vectors>(std::move(source), isa);
}

}  // namespace roikit::masks
