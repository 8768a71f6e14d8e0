// The OpenCL side of a context.
#pragma once

#include <map>

#include "runtime/backend.hpp"
#include "runtime/opencl/api.hpp"

namespace roikit::opencl {

class Queue final : public Backend {
 public:
  /// With null it makes a queue of its own.
  explicit Queue(cl_command_queue queue);

  cl_command_queue handle() const { return queue_.get(); }
  /// A Fault, and then one long that is the kernels' own.
  cl_mem status() const { return status_.data<_cl_mem>(); }

  /// Builds the program the first time that this queue meets it.
  cl_kernel kernel(const std::string& source, const std::string& name);
  /// The most items that a work-group of the kernel may have.
  std::size_t largest_group(cl_kernel kernel) const;
  /// Refuses a memory object whose kind, size or format does not suit the view.
  cl_mem memory_of(const TensorView& view, std::string_view port) const;

  Tensor allocate(const TensorDesc& desc) override;
  void upload(const TensorView& from, const TensorView& to) override;
  void download(const TensorView& from, const TensorView& to) override;
  void copy(const TensorView& from, const TensorView& to) override;
  double seconds_of(const std::function<void()>& work) override;

 private:
  Fault finish() override;

  struct Program {
    std::shared_ptr<_cl_program> program;
    std::map<std::string, std::shared_ptr<_cl_kernel>> kernels;
  };

  std::shared_ptr<_cl_command_queue> queue_;
  cl_context context_ = nullptr;
  cl_device_id device_ = nullptr;
  Tensor status_;
  std::map<std::string, Program> programs_;
};

}  // namespace roikit::opencl
