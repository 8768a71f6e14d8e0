// roikit's C++ API.
#pragma once

#include "roikit/attributes.hpp"
#include "roikit/context.hpp"
#include "roikit/error.hpp"
#include "roikit/graph.hpp"
#include "roikit/heads.hpp"
#include "roikit/node.hpp"
#include "roikit/operators.hpp"
#include "roikit/reorder.hpp"
#include "roikit/stages.hpp"
#include "roikit/system.hpp"
#include "roikit/tensor.hpp"
#include "roikit/training.hpp"
#include "roikit/types.hpp"
