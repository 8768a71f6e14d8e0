# Defines the target roikit so that no symbol of Xbyak, fmt, the JSON library or the CUDA runtime can
# meet a host's own copy, which may be of another version.

add_library(roikit_fmt OBJECT base/fmt.cpp)
roikit_own_target(roikit_fmt)
target_link_libraries(roikit_fmt PRIVATE fmt::fmt-header-only roikit_own_fmt)
# With aliases, clang would leave out a destructor that other files call.
target_compile_options(roikit_fmt PRIVATE -Os -fno-inline
                       "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -mno-constructor-aliases>")
# Its headers. Every binary has that object, so none needs a libfmt when it runs.
add_library(roikit_own_fmt INTERFACE)
target_include_directories(roikit_own_fmt SYSTEM INTERFACE
                           $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
# Under a name of its own it cannot meet a host's copy, and both parts of the archive can share it.
target_compile_definitions(roikit_own_fmt INTERFACE
                           "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace in_roikit {"
                           "FMT_END_NAMESPACE=}}")
# Where two objects have a function, the linker takes the first, so the one with no inlining is last.
set(all_objects $<TARGET_OBJECTS:roikit_objects> $<TARGET_OBJECTS:roikit_upper_objects>
                $<TARGET_OBJECTS:roikit_fmt>)

if(BUILD_SHARED_LIBS)
  add_library(roikit ${all_objects})
  target_link_libraries(roikit PRIVATE $<$<BOOL:${ROIKIT_HAS_CUDA}>:CUDA::cudart_static>)
  target_link_options(roikit PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                      LINKER:--no-undefined LINKER:--gc-sections)
  return()
endif()

# An archive cannot hide a symbol. So the objects of each part are linked into one, in which all that is not
# roikit's own is made local.
find_program(ROIKIT_PARTIAL_LINKER NAMES ld.bfd ld REQUIRED)
find_program(ROIKIT_OBJCOPY objcopy REQUIRED)
set(only_in_the_first $<TARGET_OBJECTS:roikit_fmt>)
if(ROIKIT_HAS_CUDA)
  list(APPEND only_in_the_first $<TARGET_FILE:CUDA::cudart_static>)
  list(APPEND dependencies rt pthread)
endif()
set(sealed "")
foreach(part IN ITEMS roikit_objects roikit_upper_objects)
  set(object ${PROJECT_BINARY_DIR}/${part}${CMAKE_CXX_OUTPUT_EXTENSION})
  # CMake counts a precompiled header among the objects.
  set(objects $<FILTER:$<TARGET_OBJECTS:${part}>,EXCLUDE,[.][gp]ch$> ${only_in_the_first})
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${ROIKIT_PARTIAL_LINKER} -r --force-group-allocation -o ${object} ${objects}
    COMMAND ${ROIKIT_OBJCOPY} --wildcard
            -G roikit_* -G _ZN6roikit* -G _ZNK6roikit* -G _ZT[VIS]N6roikit*
            -G _ZN3fmt9in_roikit* -G _ZNK3fmt9in_roikit* -G _ZT[VIS]N3fmt9in_roikit*
            -L *5Xbyak* -L *nlohmann* -L *4dnnl* ${object}
    DEPENDS ${part} roikit_fmt ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  list(APPEND sealed ${object})
  set(only_in_the_first "")
endforeach()
# Only a source in C++ tells CMake that a C program which links the archive needs the C++ runtime.
file(CONFIGURE OUTPUT generated/empty.cpp CONTENT "")
add_library(roikit STATIC ${sealed} ${PROJECT_BINARY_DIR}/generated/empty.cpp)
set_target_properties(roikit_objects roikit_upper_objects roikit_fmt PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
