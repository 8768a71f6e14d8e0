# How roikit's own targets are compiled. Nothing here reaches a host's targets.

option(ROIKIT_WERROR "Treat warnings as errors" OFF)

function(roikit_own_target target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE
                             $<TARGET_PROPERTY:roikit_objects,ROIKIT_DEVICE_DEFINITIONS>)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
  # One fused multiply-add can move a bin's edge by a pixel, so a host's flags must not add any.
  # Kernels run with floating-point traps masked, and knowing that lets loops with tests vectorise.
  # A "unique" symbol could not be made local, as sealed.cmake needs. With a section for each
  # function, a linker can leave out what a host does not call.
  set(no_unique $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  set(options -ffp-contract=off -fno-fast-math -fno-trapping-math -fno-lto ${no_unique}
      -ffunction-sections -fdata-sections -Wall -Wextra -Wno-missing-field-initializers
      $<$<BOOL:${ROIKIT_WERROR}>:-Werror>)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${options}>")
  set(options --threads=0 --fmad=false --expt-relaxed-constexpr -Xcompiler=-ffp-contract=off,-Wall
      $<$<CXX_COMPILER_ID:GNU>:-Xcompiler=-fno-gnu-unique>)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${options}>")
endfunction()

# For a target of many files, each of which would spend a second or more on the same headers.
function(roikit_precompile target)
  if(ROIKIT_PRECOMPILE_HEADERS)
    set(headers ${PROJECT_SOURCE_DIR}/cmake/precompiled.hpp ${ARGN})
    target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${headers}>")
  endif()
endfunction()

# For a target that uses runtime/host. A shared library shows only the public API, so with one, a
# binding has its own copy of what stands on that.
function(roikit_binding target)
  target_link_libraries(${target} PRIVATE roikit roikit_own_fmt ${CMAKE_DL_LIBS})
  if(BUILD_SHARED_LIBS)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/runtime/host/*.cpp)
    target_sources(${target} PRIVATE ${sources} ${PROJECT_SOURCE_DIR}/base/names.cpp
                   $<TARGET_OBJECTS:roikit_fmt>)
  endif()
endfunction()
