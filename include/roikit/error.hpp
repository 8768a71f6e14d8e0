// The one exception that roikit throws for a refused call.
#pragma once

#include <stdexcept>
#include <string>

#include "roikit/export.h"

namespace roikit {

enum class ErrorKind {
  invalid_value,  ///< A shape, attribute, index or file breaks a rule.
  invalid_type,   ///< An element type or attribute type is not one that is accepted.
  unsupported,    ///< The request is valid, but this build or machine cannot run it.
  out_of_memory,
  device,  ///< A CUDA or OpenCL call failed.
};

/// The message names the input, its value and the rule that it breaks.
class ROIKIT_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace roikit
