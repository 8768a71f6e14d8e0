#include "nodes/pooling/backward/band_task.hpp"

namespace roikit {
namespace {

// The lanes of a virtual map are fewer, since it has the pixels of all groups.
constexpr int width_with_groups = 16;
// 32 KiB at the usual width, so that they are still in the first-level cache when they are added.
constexpr int usual_packed_bins = 256;

}  // namespace

BandCode::BandCode(Isa isa, const BackwardSignature& signature, const PrimitiveDesc& desc)
    : shape(signature.forward.shape),
      slabs(desc.input_shapes[0][1],
            shape.grouping == Grouping::none ? F32Slabs::usual_width : width_with_groups),
      most_packed_bins(
          std::min(shape.bin_count(), std::max(shape.bins[axis_x], usual_packed_bins))),
      pack_bins(isa, slabs, {desc.precision, desc.layout}, F32Slabs::format, shape.bin_count()),
      unpack(isa, slabs, F32Slabs::format, {desc.precision, desc.out_layout}) {
  if (signature.takes_argmax) {
    // A move within one type keeps the bits, so it serves i32 too.
    pack_places = {isa, slabs, {DataType::f32, Layout::ncsp}, F32Slabs::format, shape.bin_count()};
    add_by_places = jit::make_place_scatter({isa, slabs.width});
  } else {
    add_by_taps = jit::make_tap_scatter({isa, slabs.width});
  }
}

void BandTask::run() const {
  const int width = code.slabs.width;
  std::fill_n(band.sums, band.length * width, 0.F);
  // Nothing is packed into the lanes past the last channel, but the kernels run on them too.
  if (code.slabs.lanes_of(slab) < width) {
    std::fill_n(packed_bins, code.most_packed_bins * width, 0.F);
    if (places) std::fill_n(packed_places, code.most_packed_bins * width, -1);
  }
  const std::span<const FiledBox> all = boxes.of_image(image);
  const auto in_band_from = [&](auto first) {
    return std::find_if(first, all.end(), [&](const FiledBox& box) {
      return box.pixels.high > band.first && box.pixels.low < band.first + band.length;
    });
  };
  for (auto next = in_band_from(all.begin()); next != all.end();) {
    const FiledBox& box = *next;
    next = in_band_from(next + 1);
    const int64_t next_row = next == all.end() ? box.row : next->row;
    if (places) {
      add_by_argmax(box, next_row, *places);
    } else if (box.plan == FiledBox::Plan::none) {
      add_unplanned(box);
    } else {
      add_planned(box, next_row);
    }
  }
  write();
}

// The taps of a row of bins that can lead into the band. Their pixels rise.
std::span<const jit::Tap> BandTask::rows_in_band(const jit::Tap* header,
                                                 const FiledBox& box) const {
  const jit::Tap *first = header + 1, *end = next_bin(header);
  while (first != end && int64_t{first->index} + box.x_taps.high <= band.first) ++first;
  while (first != end && int64_t{end[-1].index} + box.x_taps.low >= band.first + band.length) --end;
  return {first, end};
}

void BandTask::add_planned(const FiledBox& box, int64_t next) const {
  const Streams plan = boxes.plan_of(box, worker);
  const int rows = code.shape.bins[axis_y], columns = code.shape.bins[axis_x];
  int end_row = 0;
  const jit::Tap* header = plan.y;
  for (int row = 0; row < rows; ++row, header = next_bin(header)) {
    if (!rows_in_band(header, box).empty()) end_row = row + 1;
  }
  Window packed{};
  jit::TapScatterArgs args{.band = band,
                           .bin_count = columns,
                           .x = plan.x,
                           .bins_ahead = code.slabs.ahead(all_bins(), next, slab)};
  header = plan.y;
  for (int row = 0; row < end_row; ++row, header = next_bin(header)) {
    const std::span<const jit::Tap> taps = rows_in_band(header, box);
    if (taps.empty()) continue;
    const int first = row * columns;
    if (first + columns > packed.high) {
      // A mover is fast from some number of pixels on, so a short run takes its neighbours along.
      constexpr int fewest = Mover::many_pixels;
      const int end = std::min<int>(std::max(end_row * columns, fewest), code.shape.bin_count());
      packed.high = static_cast<int>(std::min<int64_t>(end, first + code.most_packed_bins));
      packed.low = std::clamp(packed.high - fewest, 0, first);
      pack(box.row, packed);
    }
    args.bins = packed_bins + int64_t{first - packed.low} * code.slabs.width;
    args.y = taps.data();
    args.y_count = std::ssize(taps);
    code.add_by_taps(args);
  }
}

void BandTask::add_unplanned(const FiledBox& box) const {
  const int width = code.slabs.width, columns = code.shape.bins[axis_x];
  const auto add = [&](int64_t pixel, double weight) {
    if (weight == 0 || pixel < band.first || pixel >= band.first + band.length) return;
    float* const sums = band.sums + (pixel - band.first) * width;
    for (int i = 0; i < width; ++i) sums[i] += static_cast<float>(weight) * packed_bins[i];
  };
  for (int bin = 0; bin < code.shape.bin_count(); ++bin) {
    pack(box.row, {bin, bin + 1});
    reference.spread(p.box(box.row), Bin{{bin / columns, bin % columns}}, std::cref(add));
  }
}

void BandTask::add_by_argmax(const FiledBox& box, int64_t next, const Places& argmax) const {
  const int bins = code.shape.bin_count(), width = code.slabs.width;
  const auto step = static_cast<int>(code.most_packed_bins);
  const Place all(argmax.data, {DataType::f32, Layout::ncsp}, p.depth, bins);
  jit::PlaceScatterArgs args{.band = band,
                             .bins = packed_bins,
                             .places = packed_places,
                             .bins_ahead = code.slabs.ahead(all_bins(), next, slab),
                             .places_ahead = code.slabs.ahead(all, next, slab)};
  for (int first = 0; first < bins; first += step) {
    const int count = std::min(step, bins - first);
    pack(box.row, {first, first + count});
    if (argmax.type == DataType::i32) {
      code.pack_places(slab, all.at(box.row, slab * width, first), code.slabs.at(packed_places),
                       count);
    } else {
      for (int lane = 0; lane < code.slabs.lanes_of(slab); ++lane) {
        for (int i = 0; i < count; ++i) {
          packed_places[i * width + lane] =
              static_cast<int32_t>(argmax.at(box.row, (slab * width + lane) * bins + first + i));
        }
      }
    }
    args.bin_count = count;
    code.add_by_places(args);
  }
}

void BandTask::pack(int64_t row, Window bins) const {
  code.pack_bins(slab, all_bins().at(row, slab * code.slabs.width, bins.low),
                 code.slabs.at(packed_bins), length_of(bins));
}

void BandTask::write() const {
  const int64_t groups = code.shape.group_count();
  if (groups > 1 && p.layout != Layout::ncsp) {
    if (p.type == DataType::f32) return write_groups_together<DataType::f32>();
    if (p.type == DataType::bf16) return write_groups_together<DataType::bf16>();
    return write_groups_together<DataType::f16>();
  }
  const Place all(p.x, {p.type, p.layout}, p.depth, groups * p.map_pixels());
  code.unpack(slab, code.slabs.at(band.sums), all.at(image, slab * code.slabs.width, band.first),
              band.length);
}

// Outside planes, the groups of one lane are channels that follow one another.
template <DataType type>
void BandTask::write_groups_together() const {
  const int64_t groups = code.shape.group_count(), pixels = p.map_pixels();
  const int64_t width = code.slabs.width, end = band.first + band.length;
  const Strides strides = Strides::of(p.layout, p.channels, pixels);
  const int lanes = code.slabs.lanes_of(slab);
  for (int64_t first = band.first; first < std::min(end, band.first + pixels); ++first) {
    const int64_t start = strides.at(image, 0, first % pixels);
    int64_t group = first / pixels;
    for (int64_t pixel = first; pixel < end; pixel += pixels, ++group) {
      const float* const sums = band.sums + (pixel - band.first) * width;
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t channel = (slab * width + lane) * groups + group;
        store_real(written_gradient(p), type, start + strides.channel(channel), sums[lane]);
      }
    }
    if (group < groups || slab + 1 < code.slabs.count()) continue;
    for (int64_t channel = p.channels; channel < padded_channels(p.layout, p.channels); ++channel)
      store_real(written_gradient(p), type, start + strides.channel(channel), 0);
  }
}

}  // namespace roikit
