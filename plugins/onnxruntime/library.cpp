// The custom-operator library's entry points. The domain "roikit" has RoiAlign, MaxRoiPool and
// NonMaxSuppression, and the nodes that stand for whole stages.
#include <sched.h>

#include <charconv>
#include <climits>
#include <map>

#include "plugins/onnxruntime/kernel.hpp"
#include "roikit/error.hpp"

namespace roikit::ort {
namespace {

const std::vector<Signature>& signatures() {
  using enum DataType;
  constexpr int most_levels = 16;
  static const std::vector<Signature> all{
      {"RoiAlign", {f32, f32, i64}, 3, {f32}, true},
      {"RoiAlign", {f16, f16, i64}, 3, {f16}, true},
      {"MaxRoiPool", {f32, f32}, 2, {f32}, true},
      {"MaxRoiPool", {f16, f16}, 2, {f16}, true},
      {"NonMaxSuppression", {f32, f32, i64, f32, f32}, 2, {i64}, true},
      {"MultiLevelRoiAlign", std::vector(1 + most_levels, f32), 2, {f32}},
      {"PasteMasks", {f32, f32, i64}, 3, {f32}},
      {"RoiDetections", {f32, f32, f32, f32}, 4, {f32, f32, i64}},
      {"DenseDetections", {f32, f32, f32, f32}, 4, {f32, f32, i64}},
      {"SelectDetections", {f32}, 1, {i32, f32, i32}},
      {"DeformableAttention", {f32, i64, f32, f32}, 4, {f32}},
  };
  return all;
}

// ONNX Runtime's own CPU kernels take f32 alone. It casts around them in an f16 model, and drops
// the casts between neighbours, so that boxes stay in f32 from node to node. To be treated alike,
// the f16 signatures go to a provider that no session has: they make the node valid, and never run.
const char* provider_of(const Signature& signature) {
  return signature.outputs[0] == DataType::f16 ? "RoikitSchemaOnly" : "CPUExecutionProvider";
}

template <class Body>
Status* guarded(const Api* api, Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    const bool refused =
        error.kind() == ErrorKind::invalid_value || error.kind() == ErrorKind::invalid_type;
    return CreateStatus(api, refused ? Code::invalid_argument : Code::failure, error.what());
  } catch (const std::exception& error) {
    return CreateStatus(api, Code::failure, error.what());
  }
}

Element element_of(DataType type) {
  if (type == DataType::i32) return Element::i32;
  return type == DataType::f32 ? Element::f32 : type == DataType::f16 ? Element::f16 : Element::i64;
}

struct Operator : CustomOp {
  Operator(const Signature& own, int pool_threads)
      : CustomOp{api_version}, signature(own), threads(pool_threads) {
    name = [](const CustomOp* op) { return of(op).name; };
    provider = [](const CustomOp* op) { return provider_of(of(op)); };
    inputs = [](const CustomOp* op) { return of(op).inputs.size(); };
    input_type = [](const CustomOp* op, size_t i) { return element_of(of(op).inputs[i]); };
    input_presence = [](const CustomOp* op, size_t i) {
      return i < of(op).required ? Presence::required : Presence::optional;
    };
    input_memory = [](const CustomOp*, size_t) { return 0; };
    outputs = [](const CustomOp* op) { return of(op).outputs.size(); };
    output_type = [](const CustomOp* op, size_t i) { return element_of(of(op).outputs[i]); };
    output_presence = [](const CustomOp*, size_t) { return Presence::required; };
    first_opset = [](const CustomOp*) { return 1; };
    last_opset = [](const CustomOp*) { return INT_MAX; };
    create = [](const CustomOp* op, const Api* api, const KernelInfo* info, void** kernel) {
      return guarded(api, [&] {
        *kernel = new Kernel(api, info, of(op), static_cast<const Operator*>(op)->threads);
      });
    };
    compute = [](void* kernel, KernelContext* call) {
      const Kernel& self = *static_cast<Kernel*>(kernel);
      return guarded(self.api(), [&] { self.compute(call); });
    };
    destroy = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  }

  static const Signature& of(const CustomOp* op) {
    return static_cast<const Operator*>(op)->signature;
  }

  const Signature& signature;
  int threads;
};

// ONNX Runtime does not tell the size of its pool, which only sets how finely work is split.
int threads_of(const Api* api, const SessionOptions* options) {
  std::array<char, 64> text{};
  size_t size = text.size();
  if (!succeeded(api, GetSessionConfigEntry(api, options, "roikit.threads", text.data(), &size))) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
  }
  const std::string given = text.data();
  int threads = 0;
  if (std::from_chars(given.data(), given.data() + given.size(), threads).ptr !=
          given.data() + given.size() ||
      threads < 1 || threads > 4096) {
    throw Error(ErrorKind::invalid_value,
                "roikit.threads is \"" + given + "\"; must be in [1, 4096]");
  }
  return threads;
}

// A domain must outlive every session that uses it, so it is never released.
Domain* domain_for(const Api* api, int threads) {
  static std::mutex mutex;
  static auto& domains = *new std::map<std::pair<const Api*, int>, Domain*>;
  const std::lock_guard lock(mutex);
  Domain*& known = domains[{api, threads}];
  if (known != nullptr) return known;
  Domain* domain = nullptr;
  check(api, CreateCustomOpDomain(api, "roikit", &domain));
  for (const Signature& signature : signatures())
    check(api, CustomOpDomain_Add(api, domain, new Operator(signature, threads)));
  return known = domain;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] Status* RegisterCustomOps(SessionOptions* options,
                                                                    const ApiBase* base) {
  const Api* api = base->api(api_version);
  if (api == nullptr)
    return CreateStatus(base->api(1), Code::failure, "roikit needs ONNX Runtime 1.17 or later");
  return guarded(api, [&] {
    check(api, AddCustomOpDomain(api, options, domain_for(api, threads_of(api, options))));
  });
}

/// How many calls roikit has served in this process.
extern "C" [[gnu::visibility("default")]] std::uint64_t roikit_onnxruntime_calls() {
  return Kernel::calls;
}

/// For the perf tool. Null ends the watch.
extern "C" [[gnu::visibility("default")]] void roikit_onnxruntime_watch(host::Watcher watcher) {
  host::WatchedNode::watcher = watcher;
}

}  // namespace roikit::ort
