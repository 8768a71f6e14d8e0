#include "nodes/masks/painting/node.hpp"

#include "base/memory.hpp"
#include "nodes/masks/painting/run_lengths.hpp"

namespace roikit::masks {
namespace {

std::vector<Port> outputs_of(MaskOutput output, int rows_of) {
  if (output == MaskOutput::full)
    return {
        {.name = "masks", .role = PortRole::pixels, .rows_of = rows_of, .is_mostly_zero = true}};
  const bool is_text = output == MaskOutput::run_lengths;
  return {{.name = is_text ? "text" : "pixels", .role = PortRole::pixels, .counted_by = 2},
          {is_text ? "lengths" : "windows", PortRole::integers},
          {"count", PortRole::integers}};
}

}  // namespace

Port row_port(std::string name, PortRole role) {
  return {.name = std::move(name), .role = role, .takes_whole_count = true};
}

PaintingNode::PaintingNode(std::string op, std::vector<Port> inputs, int rows_of, MaskOutput output,
                           Shade shade, const std::string& label)
    : MaskOperator(std::move(op), std::move(inputs), outputs_of(output, rows_of), label),
      output_(output),
      shade_(shade),
      rows_of_(rows_of) {
  check_range("output", static_cast<int>(output), 0, static_cast<int>(MaskOutput::run_lengths));
}

Job PaintingNode::job_of(Views given, Views outputs) const {
  Job job = sources_of(given);
  if (job.rows.all > max_stored_elements / job.picture.pixels()) {
    fail("{} masks of {} by {} are asked for; the limit is 2^36 pixels in all", job.rows.all,
         job.picture.height, job.picture.width);
  }
  job.rows.counts = RowCounts(given);
  job.shade = shade_;
  job.output = output_;
  if (outputs.empty()) return job;
  job.out = outputs[0].data();
  job.out_type = outputs[0].type();
  if (output_ == MaskOutput::full) return job;
  job.beside = outputs[1].data<int64_t>();
  job.count = outputs[2].data<int64_t>();
  return job;
}

Shape PaintingNode::output_shape(std::size_t port, Views given) const {
  const Job job = job_of(given, {});
  const int64_t masks = job.rows.all;
  if (port == 2) return {1};
  if (output_ == MaskOutput::cropped)
    return port == 0 ? Shape{masks * job.picture.pixels()} : Shape{masks, 4};
  if (output_ == MaskOutput::run_lengths)
    return {port == 0 ? masks * longest_text(job.picture) : masks};
  const Shape leading = leading_axes(given);
  if (leading.rank() == 1) return {leading[0], job.picture.height, job.picture.width};
  return {leading[0], leading[1], job.picture.height, job.picture.width};
}

DataType PaintingNode::output_type(std::size_t port, const PrimitiveDesc& desc) const {
  if (port > 0) return DataType::i64;
  return output_ == MaskOutput::run_lengths ? DataType::u8 : pixel_type(desc);
}

std::unique_ptr<Kernel> PaintingNode::cpu_kernel(Isa isa) const {
  const JobSource source = [this](Views given, Views outputs) { return job_of(given, outputs); };
  return isa == Isa::ref ? make_reference_painter(source) : make_cpu_painter(source, isa);
}

Make PaintingNode::cuda_kernel() const {
  const JobSource source = [this](Views given, Views outputs) { return job_of(given, outputs); };
  [[maybe_unused]] const std::size_t on_device =
      std::ranges::find_if(inputs(), stays_on_host, &Port::role) - inputs().begin();
  [[maybe_unused]] const std::string own_label = label();
  return ROIKIT_IF_CUDA(make_cuda_painter(source, on_device, own_label));
}

// A shape does not tell the picture's size, so this takes a usual one.
double PaintingNode::bytes_moved(std::span<const Shape> given) const {
  return static_cast<double>(given[rows_of_][0]) * example_height * example_width;
}

}  // namespace roikit::masks
