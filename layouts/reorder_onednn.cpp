// Reorders through oneDNN, cut into pieces so that they run on our threads and not on OpenMP's.
#include <dlfcn.h>

#include <dnnl.hpp>
#include <vector>

#include "base/fail.hpp"
#include "jit/isa.hpp"
#include "layouts/reorder.hpp"

namespace roikit {
namespace {

constexpr int64_t piece_elements = int64_t{1} << 19;

// oneDNN sizes its OpenMP team from the calling thread's limit, both when it creates a primitive
// and when it runs one. The functions are looked up so as to reach whichever runtime it loaded.
class WithoutOpenMp {
 public:
  WithoutOpenMp() {
    if (get() == nullptr || set() == nullptr) return;
    before_ = get()();
    set()(1);
  }
  WithoutOpenMp(const WithoutOpenMp&) = delete;
  WithoutOpenMp& operator=(const WithoutOpenMp&) = delete;
  ~WithoutOpenMp() {
    if (before_ > 0) set()(before_);
  }

 private:
  using Get = int (*)();
  using Set = void (*)(int);
  static Get get() {
    static const auto found = reinterpret_cast<Get>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
    return found;
  }
  static Set set() {
    static const auto found = reinterpret_cast<Set>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
    return found;
  }
  int before_ = 0;
};

// Some pixels of one image, with the strides of the whole.
dnnl::memory::desc part_of(const Shape& shape, Layout layout, int64_t pixels) {
  using Tag = dnnl::memory::format_tag;
  constexpr std::array tags{Tag::nchw, Tag::nhwc, Tag::nChw8c, Tag::nChw16c};
  const dnnl::memory::desc image({1, shape[1], shape[2] * shape[3], 1},
                                 dnnl::memory::data_type::f32,
                                 tags.at(static_cast<std::size_t>(layout)));
  return image.submemory_desc({1, shape[1], pixels, 1}, {0, 0, 0, 0});
}

class OneDnnReorderer final : public Reorderer {
 public:
  OneDnnReorderer(const TensorDesc& from, Format to)
      : engine_(dnnl::engine::kind::cpu, 0),
        pixels_(from.shape[2] * from.shape[3]),
        step_(std::min(pixels_, round_up(ceil_div(piece_elements, from.shape[1]), 64))),
        whole_(make_part(from, to, step_)),
        rest_(make_part(from, to, pixels_ % step_ == 0 ? step_ : pixels_ % step_)) {}

  bool generated() const { return whole_.generated && rest_.generated; }

  int64_t pieces(const Shape& shape) const override { return shape[0] * ceil_div(pixels_, step_); }

  void run(const TensorView& from, const TensorView& to, int64_t first, int64_t last) const override
      try {
    const WithoutOpenMp serial;
    dnnl::stream stream(engine_);
    const int64_t across = ceil_div(pixels_, step_);
    for (int64_t piece = first; piece < last; ++piece) {
      const int64_t image = piece / across, pixel = piece % across * step_;
      const Part& part = pixel + step_ <= pixels_ ? whole_ : rest_;
      part.primitive.execute(
          stream, {{DNNL_ARG_FROM, {part.from, engine_, Place(from).at(image, 0, pixel).data}},
                   {DNNL_ARG_TO, {part.to, engine_, Place(to).at(image, 0, pixel).data}},
                   {DNNL_ARG_SCRATCHPAD, {part.scratchpad, engine_}}});
    }
    stream.wait();
  } catch (const dnnl::error& error) {
    fail_as(ErrorKind::device, "oneDNN: {}", error.what());
  }

 private:
  struct Part {
    dnnl::memory::desc from, to, scratchpad;
    dnnl::reorder primitive;
    bool generated;
  };

  Part make_part(const TensorDesc& from, Format to, int64_t pixels) const {
    const WithoutOpenMp serial;
    dnnl::primitive_attr attributes;
    // Only with the caller's scratchpad may threads share a primitive.
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const auto source = part_of(from.shape, from.layout, pixels);
    const auto target = part_of(from.shape, to.layout, pixels);
    const dnnl::reorder::primitive_desc desc(engine_, source, engine_, target, attributes);
    return {.from = source,
            .to = target,
            .scratchpad = desc.scratchpad_desc(),
            .primitive = dnnl::reorder(desc),
            .generated = std::string_view(desc.impl_info_str()).starts_with("jit")};
  }

  dnnl::engine engine_;
  int64_t pixels_, step_;
  Part whole_, rest_;
};

}  // namespace

std::string why_not_onednn(const TensorDesc& from, Format to, Isa cap) {
  // Its f16 reorders, and on AVX2 its bf16 ones, are scalar code. Its native bf16 rounding flushes
  // subnormals, which ours keeps.
  if (from.type != DataType::f32 || to.type != DataType::f32) return "it is fast in f32 alone";
  if (from.layout == to.layout) return "there is nothing to reorder";
  if ((from.layout != Layout::ncsp && to.layout != Layout::ncsp) || from.shape[1] % 16 != 0 ||
      std::max(block_of(from.layout), block_of(to.layout)) == 0) {
    return "it is fast between planes and whole blocks alone";
  }
  if (from.shape[1] * from.shape[2] * from.shape[3] < piece_elements) {
    return "its cost for each call outweighs so small an image";
  }
  // oneDNN's own cap is global to the process, so it is the host's to set.
  const Isa best = jit::why_not(Isa::avx512).empty() ? Isa::avx512 : Isa::avx2;
  if (std::string why = jit::why_not(best, cap); !why.empty()) return why;
  try {
    return OneDnnReorderer(from, to).generated() ? "" : "it has no generated code for this shape";
  } catch (const dnnl::error& error) {
    return error.what();
  }
}

std::unique_ptr<Reorderer> make_onednn_reorderer(const TensorDesc& from, Format to) {
  return std::make_unique<OneDnnReorderer>(from, to);
}

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
}

}  // namespace roikit
