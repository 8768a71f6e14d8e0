// The names of the public enumerations.
#include "base/types.hpp"

#include "base/names.hpp"

namespace roikit {

std::string_view name(DataType value) { return traits_of(value).name; }

std::string_view name(Layout value) {
  switch (value) {
    case Layout::ncsp: return "ncsp";
    case Layout::nspc: return "nspc";
    case Layout::nChw8c: return "nChw8c";
    case Layout::nChw16c: return "nChw16c";
    case Layout::rgba: return "rgba";
  }
  return "invalid";
}

std::string_view name(Device value) {
  switch (value) {
    case Device::cpu: return "cpu";
    case Device::cuda: return "cuda";
    case Device::opencl: return "opencl";
  }
  return "invalid";
}

std::string_view name(Isa value) {
  switch (value) {
    case Isa::ref: return "ref";
    case Isa::avx2: return "avx2";
    case Isa::avx512: return "avx512";
    case Isa::best: return "best";
  }
  return "invalid";
}

std::string_view name(Dialect value) {
  switch (value) {
    case Dialect::onnx: return "onnx";
    case Dialect::openvino: return "openvino";
    case Dialect::torchvision: return "torchvision";
    case Dialect::tensorrt: return "tensorrt";
    case Dialect::mnn: return "mnn";
    case Dialect::opencv: return "opencv";
    case Dialect::paddle: return "paddle";
    case Dialect::mmcv: return "mmcv";
    case Dialect::detectron2: return "detectron2";
    case Dialect::ultralytics: return "ultralytics";
    case Dialect::rtdetr: return "rtdetr";
    case Dialect::transformers: return "transformers";
  }
  return "invalid";
}

Dialect dialect_named(std::string_view text) { return parse<Dialect>(text); }

}  // namespace roikit
