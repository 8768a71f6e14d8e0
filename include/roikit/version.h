/* The release of these headers. The build takes its version from here. */
#pragma once

#define ROIKIT_VERSION_MAJOR 0
#define ROIKIT_VERSION_MINOR 2
#define ROIKIT_VERSION_PATCH 0
#define ROIKIT_VERSION "0.2.0"

/* For example: #if ROIKIT_VERSION_AT_LEAST(0, 2, 0) */
#define ROIKIT_VERSION_AT_LEAST(major, minor, patch)                                      \
  (ROIKIT_VERSION_MAJOR * 1000000 + ROIKIT_VERSION_MINOR * 1000 + ROIKIT_VERSION_PATCH >= \
   (major)*1000000 + (minor)*1000 + (patch))
