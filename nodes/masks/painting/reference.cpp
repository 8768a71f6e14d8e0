// Masks in plain loops, pixel by pixel.
#include "nodes/masks/painting/placement.hpp"
#include "nodes/masks/painting/run_lengths.hpp"

namespace roikit::masks {
namespace {

template <class Real>
class Mask {
 public:
  Mask(const Job& job, int64_t index)
      : job_(job), index_(index), placement_(place<Real>(job, index, held())) {}

  /// Each of these writes from `start` on, and returns where it has come to.
  int64_t write_pixels(const Window& window, int64_t start) const {
    for (int row = window.y.first; row < window.y.end; ++row) {
      for (int column = window.x.first; column < window.x.end; ++column, ++start) {
        if (has(row, column)) job_.store(start, value(row, column));
      }
    }
    return start;
  }

  int64_t write_cropped(int64_t start) const {
    job_.write_window(index_, placement_.window);
    return write_pixels(placement_.window, start);
  }

  int64_t write_text(int64_t start) const {
    RunWriter writer(static_cast<std::uint8_t*>(job_.out) + start);
    bool was_set = false;
    int64_t place = 0;
    for (int column = 0; column < job_.picture.width; ++column) {
      for (int row = 0; row < job_.picture.height; ++row, ++place) {
        const bool is_set = has(row, column) && job_.shade.byte_of(value(row, column)) != 0;
        if (is_set != was_set) writer.end_run_at(place);
        was_set = is_set;
      }
    }
    writer.end_run_at(place);
    job_.beside[index_] = writer.length();
    return start + writer.length();
  }

 private:
  Window held() const {
    if (job_.source != Job::Source::whole_masks) return {};
    Window found{{job_.plane.width, 0}, {job_.plane.height, 0}};
    for (int row = 0; row < job_.plane.height; ++row) {
      for (int column = 0; column < job_.plane.width; ++column) {
        if (job_.plane_at<Real>(index_, row, column) == 0) continue;
        found = {{std::min(found.x.first, column), std::max(found.x.end, column + 1)},
                 {std::min(found.y.first, row), row + 1}};
      }
    }
    return found;
  }

  bool has(int row, int column) const {
    return placement_.window.y.has(row) && placement_.window.x.has(column);
  }
  Real value(int row, int column) const {
    return job_.value_at(placement_.resize, row, column,
                         [&](int y, int x) { return job_.plane_at<Real>(index_, y, x); });
  }

  const Job& job_;
  int64_t index_;
  Placement<Real> placement_;
};

class Reference final : public Kernel {
 public:
  explicit Reference(JobSource source) : source_(std::move(source)) {}

  void execute(const Call& call) const override {
    const Job job = source_(call.inputs, call.outputs);
    std::fill_n(static_cast<std::byte*>(job.out), call.outputs[0].desc().bytes(), std::byte{0});
    const bool in_f64 = std::ranges::count(call.inputs, DataType::f64, &TensorView::type) > 0;
    int64_t end = 0;
    with_arithmetic(in_f64 ? DataType::f64 : DataType::f32, [&](auto zero) {
      for (int64_t index = 0; index < job.rows.all; ++index) {
        const Mask<decltype(zero)> mask(job, index);
        end = job.output == MaskOutput::full ? mask.write_pixels(Window::all_of(job.picture), end)
              : job.output == MaskOutput::cropped ? mask.write_cropped(end)
                                                  : mask.write_text(end);
      }
    });
    if (job.count != nullptr) *job.count = end;
  }

 private:
  JobSource source_;
};

}  // namespace

std::unique_ptr<Kernel> make_reference_painter(JobSource source) {
  return std::make_unique<Reference>(std::move(source));
}

}  // namespace roikit::masks
