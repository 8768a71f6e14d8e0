// What follows from a port's role.
#pragma once

#include "roikit/node.hpp"

namespace roikit {

constexpr bool takes_precision(PortRole role) {
  return role == PortRole::features || role == PortRole::values;
}

/// Where an operator has no port that takes its precision, f64 in one of these decides for f64.
constexpr bool may_decide_precision(PortRole role) {
  return role == PortRole::reals || role == PortRole::boxes || role == PortRole::pixels;
}

constexpr bool stays_on_host(PortRole role) {
  return role == PortRole::sizes || role == PortRole::settings;
}

}  // namespace roikit
