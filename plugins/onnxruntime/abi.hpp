// The little that roikit uses of ONNX Runtime's C interface, at API version 17. That interface only
// ever grows at its end, and its headers are in no package that pip or Debian 12 could bring to a
// build, so the places in its tables are stated here. abi_check.cpp holds them against the headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace roikit::ort {

constexpr std::uint32_t api_version = 17;

struct Status;
struct Domain;
struct SessionOptions;
struct KernelInfo;
struct KernelContext;
struct Value;
struct ShapeInfo;

enum class Code : int { failure = 1, invalid_argument = 2 };
enum class Element : int { f32 = 1, i32 = 6, i64 = 7, f16 = 10 };
enum class Presence : int { required, optional };

struct Api;

struct ApiBase {
  const Api* (*api)(std::uint32_t version);
  const char* (*version)();
};

struct CustomOp {
  std::uint32_t version;
  void* first_create;
  const char* (*name)(const CustomOp*);
  const char* (*provider)(const CustomOp*);
  Element (*input_type)(const CustomOp*, std::size_t);
  std::size_t (*inputs)(const CustomOp*);
  Element (*output_type)(const CustomOp*, std::size_t);
  std::size_t (*outputs)(const CustomOp*);
  void* first_compute;
  void (*destroy)(void* kernel);
  Presence (*input_presence)(const CustomOp*, std::size_t);
  Presence (*output_presence)(const CustomOp*, std::size_t);
  int (*input_memory)(const CustomOp*, std::size_t);
  void* of_variadic_ports[4];
  Status* (*create)(const CustomOp*, const Api*, const KernelInfo*, void** kernel);
  Status* (*compute)(void* kernel, KernelContext*);
  void* infer_shapes;
  int (*first_opset)(const CustomOp*);
  int (*last_opset)(const CustomOp*);
};

/// The function at one place in the table.
template <std::size_t place, class Result, class... Arguments>
struct Entry {
  static constexpr std::size_t offset = place * sizeof(void*);
  static constexpr std::size_t arguments = sizeof...(Arguments);

  Result operator()(const Api* api, Arguments... given) const {
    return reinterpret_cast<Result (*const*)(Arguments...)>(api)[place](given...);
  }
};

using std::int64_t;
using std::size_t;
using Info = const KernelInfo*;

constexpr Entry<0, Status*, Code, const char*> CreateStatus;
constexpr Entry<2, const char*, const Status*> GetErrorMessage;
constexpr Entry<26, Status*, const char*, Domain**> CreateCustomOpDomain;
constexpr Entry<27, Status*, Domain*, const CustomOp*> CustomOpDomain_Add;
constexpr Entry<28, Status*, SessionOptions*, Domain*> AddCustomOpDomain;
constexpr Entry<51, Status*, Value*, void**> GetTensorMutableData;
constexpr Entry<61, Status*, const ShapeInfo*, size_t*> GetDimensionsCount;
constexpr Entry<62, Status*, const ShapeInfo*, int64_t*, size_t> GetDimensions;
constexpr Entry<65, Status*, const Value*, ShapeInfo**> GetTensorTypeAndShape;
constexpr Entry<85, Status*, Info, const char*, float*> KernelInfoGetAttribute_float;
constexpr Entry<86, Status*, Info, const char*, int64_t*> KernelInfoGetAttribute_int64;
constexpr Entry<87, Status*, Info, const char*, char*, size_t*> KernelInfoGetAttribute_string;
constexpr Entry<88, Status*, const KernelContext*, size_t*> KernelContext_GetInputCount;
constexpr Entry<90, Status*, const KernelContext*, size_t, Value**> KernelContext_GetInput;
constexpr Entry<91, Status*, KernelContext*, size_t, const int64_t*, size_t, Value**>
    KernelContext_GetOutput;
constexpr Entry<93, void, Status*> ReleaseStatus;
constexpr Entry<99, void, ShapeInfo*> ReleaseTensorTypeAndShapeInfo;
constexpr Entry<163, Status*, Info, const char*, int64_t*, size_t*>
    KernelInfoGetAttributeArray_int64;
constexpr Entry<238, Status*, const SessionOptions*, const char*, char*, size_t*>
    GetSessionConfigEntry;
constexpr Entry<274, Status*, const KernelContext*, void (*)(void*, size_t), size_t, size_t, void*>
    KernelContext_ParallelFor;

}  // namespace roikit::ort
