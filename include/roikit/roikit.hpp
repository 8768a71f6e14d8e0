// roikit's C++ API.
#pragma once

#if __cplusplus < 202002L
#error \
    "roikit's C++ API needs C++20. With an older standard, use the C API: <roikit/roikit.h> and the CMake target roikit::c"
#else
#include "roikit/attention.hpp"
#include "roikit/attributes.hpp"
#include "roikit/context.hpp"
#include "roikit/error.hpp"
#include "roikit/graph.hpp"
#include "roikit/heads.hpp"
#include "roikit/masks.hpp"
#include "roikit/node.hpp"
#include "roikit/operators.hpp"
#include "roikit/reorder.hpp"
#include "roikit/stages.hpp"
#include "roikit/system.hpp"
#include "roikit/tensor.hpp"
#include "roikit/training.hpp"
#include "roikit/types.hpp"
#endif
