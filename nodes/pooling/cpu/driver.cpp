#include "nodes/pooling/cpu/driver.hpp"

#include "jit/x86/stream.hpp"
#include "nodes/pooling/cpu/slab_task.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

// With the slab's budget these keep a thread's scratch under 16 MiB.
constexpr int64_t plan_budget = int64_t{5} << 19, all_bins_budget = int64_t{4} << 20;
constexpr int64_t stage_budget = int64_t{256} << 10;

// The sizes of a call's scratch. They follow from its shapes alone.
struct Sizes {
  const Route* packed;  // null if no slab fits
  int64_t taps;
  int64_t chunk;  // boxes planned at a time
  int staged_rows;
  int64_t touched, slab, detour, stage, ready, items;
};

struct SharedMemory {
  OrderedBox* order;
  jit::Tap* taps;
  Streams* streams;
  Job* jobs;
};

SharedMemory carve_shared(Carver& carver, const Sizes& sizes, const PoolProblem& p) {
  return {carver.take<OrderedBox>(p.boxes),
          carver.take<jit::Tap>(sizes.taps + jit::PoolArgs::tap_slack),
          carver.take<Streams>(sizes.chunk), carver.take<Job>(std::min(sizes.chunk, p.batch + 1))};
}

WorkerMemory carve_worker(Carver& carver, const Sizes& sizes) {
  return {.marked = carver.take<int64_t>(1),
          .touched = carver.take<unsigned char>(sizes.touched),
          .slab = carver.take<float>(sizes.slab),
          .detour = carver.take<float>(sizes.detour),
          .stage = carver.take<float>(sizes.stage),
          .ready = carver.take<std::byte>(sizes.ready),
          .items = carver.take<jit::PoolItem>(sizes.items)};
}

int64_t worker_bytes(const Sizes& sizes) {
  Carver carver;
  carve_worker(carver, sizes);
  return carver.used();
}

class JitPool final : public PoolKernel {
 public:
  JitPool(Isa isa, const PoolSignature& signature, std::shared_ptr<const Planner> planner,
          const PoolProblem& p)
      : PoolKernel(signature),
        planner_(std::move(planner)),
        policy_(isa, signature.shape, p),
        unpacked_(make_route(isa, signature.shape, p, policy_, policy_.unpacked_access(),
                             policy_.unpacked_width())) {
    for (int width = policy_.widest_packed(); width >= policy_.narrowest_packed(); width /= 2) {
      packed_.push_back(make_route(isa, signature.shape, p, policy_, Access::packed, width));
    }
  }

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const PoolProblem p = signature_.problem(inputs);
    if (p.boxes == 0) return 0;
    const Sizes sizes = size_up(p);
    Carver carver;
    carve_shared(carver, sizes, p);
    return static_cast<std::size_t>(carver.used() + threads * worker_bytes(sizes));
  }

  void run(const Call& call, const PoolProblem& p) const override {
    const int64_t live = live_rows(p);
    if (p.boxes == 0) return;
    const Sizes sizes = size_up(p);
    Carver carver(call.scratch);
    const SharedMemory shared = carve_shared(carver, sizes, p);
    const int64_t boxes = order_boxes(p, *planner_, live, shared.order);
    const bool stream = static_cast<std::size_t>(p.boxes * p.depth * signature_.shape.bin_count()) *
                            size_of(p.type) >=
                        streaming_threshold;
    for (int64_t first = 0, count = 0; first < boxes; first += count) {
      const Plans plans{shared.order + first, shared.taps, shared.streams};
      const PoolRun run{.planner = *planner_,
                        .policy = policy_,
                        .problem = p,
                        .plans = plans,
                        .staged_rows = sizes.staged_rows,
                        .stream = stream};
      count = plans.place(*planner_, p, std::min(sizes.chunk, boxes - first), sizes.taps);
      const double cycles = 60.0 * static_cast<double>(count) *
                            (planner_->stream_bins(axis_y) + planner_->stream_bins(axis_x));
      for (int of_class = 0; of_class < p.classes; ++of_class) {
        parallel_ranges(call, count, cycles, [&](int64_t from, int64_t to) {
          plans.make(*planner_, p, of_class, from, to);
        });
        const std::span jobs(shared.jobs, make_jobs(run, sizes, count, shared.jobs));
        if (Probe* probe = state_of(call.context).probe) report(*probe, run, jobs, count < boxes);
        run_jobs(call, run, sizes, jobs, of_class, call.scratch + carver.used());
      }
    }
  }

 private:
  Sizes size_up(const PoolProblem& p) const {
    const PoolShape& shape = signature_.shape;
    Sizes sizes{};
    const int width = policy_.packed_width(p);
    for (const Route& route : packed_) {
      if (route.width == width) sizes.packed = &route;
    }
    if (sizes.packed != nullptr) {
      sizes.touched = TouchedMap::bytes(touched_pixels(shape, p));
      sizes.slab = policy_.slab_size(p, width);
      sizes.detour = Packer::detour_size(shape, p, sizes.packed->code(0).lanes);
    }
    const int64_t longest =
        planner_->capacity(axis_y, p.pixels) + planner_->capacity(axis_x, p.pixels);
    const int64_t usual =
        planner_->varies() ? std::min<int64_t>(longest, int64_t{32} * shape.bin_count()) : longest;
    int64_t most = plan_budget / (usual * int64_t{sizeof(jit::Tap)} + int64_t{sizeof(Streams)});

    const int lanes =
        std::max(unpacked_.code(0).lanes, width == 0 ? 0 : sizes.packed->code(0).lanes);
    const int64_t row =
        policy_.writes_output() ? 0 : int64_t{shape.bins[axis_x]} * Packer::stride_for(lanes);
    const int64_t row_bytes = std::max<int64_t>(row * int64_t{sizeof(float)}, 1);
    const bool by_bin = shape.grouping == Grouping::per_bin;
    sizes.staged_rows = shape.bins[axis_y];
    if (by_bin) {
      most = std::min(most, all_bins_budget /
                                (row_bytes * shape.bins[axis_y] + int64_t{sizeof(jit::PoolItem)}));
    } else if (row_bytes * sizes.staged_rows > stage_budget) {
      sizes.staged_rows = static_cast<int>(std::max<int64_t>(stage_budget / row_bytes, 1));
    }
    // Chunks of equal size, since each packs the map anew.
    sizes.chunk = p.boxes <= most
                      ? p.boxes
                      : ceil_div(p.boxes, ceil_div(p.boxes, std::max<int64_t>(most, 1)));
    sizes.taps = std::max(sizes.chunk * usual, longest);
    sizes.items = by_bin ? sizes.chunk : 0;
    sizes.stage = row * sizes.staged_rows * (by_bin ? sizes.chunk : 1);
    const int buffers = policy_.writes_blocks(block_of(p.out_layout))        ? 2
                        : row > 0 && sizes.staged_rows == shape.bins[axis_y] ? 1
                                                                             : 0;
    sizes.ready = buffers * ready_bytes(shape, p, lanes);
    return sizes;
  }

  void report(Probe& probe, const PoolRun& run, std::span<const Job> jobs, bool in_chunks) const {
    if (in_chunks) probe.took("planned in chunks");
    if (run.stream) probe.took("streamed");
    if (run.staged_rows < signature_.shape.bins[axis_y]) probe.took("staged by rows");
    for (const Job& job : jobs) {
      const Route& route = *job.route;
      if (route.access == Access::direct) probe.took("direct");
      if (route.access == Access::gathered) probe.took("gathered");
      if (route.access == Access::packed) probe.took("packed");
      if (route.access == Access::packed && route.width < policy_.widest_packed())
        probe.took("narrow slabs");
      if (route.slabs > 1) probe.took("many slabs");
    }
  }

  // One job for each image among the planned boxes.
  std::size_t make_jobs(const PoolRun& run, const Sizes& sizes, int64_t boxes, Job* jobs) const {
    const int64_t pixels = run.problem.map_pixels();
    std::size_t count = 0;
    for (int64_t first = 0; first < boxes; first = jobs[count++].last) {
      const uint32_t image = run.plans.boxes[first].image;
      Job& job = jobs[count];
      if (image == OrderedBox::no_image) {
        const auto elements = (boxes - first) * run.problem.depth * signature_.shape.bin_count();
        job = {.first = first,
               .last = boxes,
               .route = &zeros_,
               .cycles = static_cast<double>(elements) / 2};
        continue;
      }
      job = {.first = first, .last = first, .route = &unpacked_};
      while (job.last < boxes && run.plans.boxes[job.last].image == image) ++job.last;
      job.demand = run.plans.demand(*planner_, run.problem, first, job.last);
      if (sizes.packed != nullptr &&
          policy_.choose(sizes.packed->width, job.demand, pixels) == Access::packed) {
        job.route = sizes.packed;
      }
      job.cycles = policy_.cycles(job.route->access, job.route->width, job.demand, pixels);
    }
    return count;
  }

  static void run_jobs(const Call& call, const PoolRun& run, const Sizes& sizes,
                       std::span<Job> jobs, int of_class, std::byte* scratch) {
    double cycles = 0;
    for (const Job& job : jobs) cycles += job.cycles;
    const int workers = useful_threads(call.threads, cycles);
    const int64_t tasks = share_out(jobs.data(), std::ssize(jobs), workers),
                  stride = worker_bytes(sizes);
    const auto memory_of = [&](int worker) {
      Carver carver(scratch + worker * stride);
      return carve_worker(carver, sizes);
    };
    for (int worker = 0; worker < workers; ++worker) *memory_of(worker).marked = -1;
    const int64_t class_start = of_class * (run.problem.depth / run.problem.classes);
    parallel_tasks(call.context, workers, tasks, [&](int64_t task, int worker) {
      const Job& job = *std::prev(std::partition_point(
          jobs.begin(), jobs.end(), [&](const Job& other) { return other.first_task <= task; }));
      const Route& route = *job.route;
      const int64_t part = (task - job.first_task) / route.slabs,
                    slab = (task - job.first_task) % route.slabs;
      const auto edge = [&](int64_t i) {
        return job.first + (job.last - job.first) * i / job.parts;
      };
      run_slab_task(run,
                    {.job = job,
                     .first = edge(part),
                     .last = edge(part + 1),
                     .run_id = task - slab,
                     .first_d = class_start + slab * route.width,
                     .code = route.code(slab)},
                    memory_of(worker));
    });
  }

  std::shared_ptr<const Planner> planner_;
  RoutePolicy policy_;
  Route unpacked_, zeros_;
  std::vector<Route> packed_;  // widest first
};

}  // namespace

std::unique_ptr<Kernel> make_jit_pool(Isa isa, const PoolSignature& signature,
                                      std::shared_ptr<const Planner> planner,
                                      const PrimitiveDesc& desc) {
  return std::make_unique<JitPool>(isa, signature, std::move(planner), signature.problem(desc));
}

double estimate_pool(Isa isa, const Planner& planner, const PoolProblem& p) {
  constexpr double cycles_a_microsecond = 3000, taps_a_bin = 9, share_of_map = 1.0 / 16;
  const auto images =
      static_cast<double>(std::clamp<int64_t>(p.batch, 1, std::max<int64_t>(p.boxes, 1)));
  const double boxes = static_cast<double>(p.boxes) / images,
               bins = boxes * planner.shape.bin_count();
  if (isa == Isa::ref) {
    return 1 +
           images * bins * static_cast<double>(p.depth) * taps_a_bin * 12 / cycles_a_microsecond;
  }
  const Demand demand{
      bins * taps_a_bin,
      std::min(3 * bins * taps_a_bin, boxes * static_cast<double>(p.map_pixels()) * share_of_map *
                                          planner.shape.group_count()),
      bins};
  const RoutePolicy policy(isa, planner.shape, p);
  const int packed = policy.packed_width(p);
  const Access access = policy.choose(packed, demand, p.map_pixels());
  const double cycles = policy.cycles(
      access, access == Access::packed ? packed : policy.unpacked_width(), demand, p.map_pixels());
  return 1 + images * p.classes * cycles / cycles_a_microsecond;
}

}  // namespace roikit
