/* Marks the symbols that a shared roikit exports. Everything else is hidden. */
#pragma once

#include "roikit/version.h"

#if defined(ROIKIT_BUILDING_SHARED) || !defined(ROIKIT_BUILDING)
#define ROIKIT_API __attribute__((visibility("default")))
#else
#define ROIKIT_API
#endif
