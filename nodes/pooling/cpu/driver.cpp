// A call takes the window route if it has one and that is cheapest. Otherwise it goes through its
// boxes in *chunks*, whose plans fit in scratch. A chunk has a *job* for each image, which gets the
// cheapest route, and is cut into *tasks* for the threads.
#include "nodes/pooling/cpu/driver.hpp"

#include "jit/isa.hpp"
#include "jit/x86/stream.hpp"
#include "nodes/pooling/cpu/slab_task.hpp"
#include "nodes/pooling/cpu/windows.hpp"
#include "runtime/parallel.hpp"

namespace roikit {
namespace {

class JitPool final : public PoolKernel {
 public:
  JitPool(Isa isa, const PoolSignature& signature, std::shared_ptr<const Planner> planner,
          const PoolProblem& p)
      : PoolKernel(signature),
        planner_(std::move(planner)),
        rules_(isa, signature.shape, p),
        unpacked_(make_route(rules_, p, rules_.unpacked, rules_.unpacked_width)) {
    for (int width = rules_.widest_packed; width >= rules_.narrowest_packed; width /= 2)
      packed_.push_back(make_route(rules_, p, Access::packed, width));
    if (rules_.window_lanes) windows_.emplace(rules_, *planner_);
  }

  std::size_t scratch_bytes(Views inputs, int threads) const override {
    const PoolProblem p = signature_.problem(inputs);
    if (p.boxes == 0) return 0;
    return std::max(PoolScratch(rules_, *planner_, p).bytes(threads),
                    windows_ ? windows_->scratch_bytes(p, threads) : 0);
  }

  void run(const Call& call, const PoolProblem& p) const override {
    const int64_t live = live_rows(p);
    if (p.boxes == 0 || pool_by_windows(call, p, live)) return;
    const PoolScratch scratch(rules_, *planner_, p);
    const SharedMemory shared = scratch.shared(call.scratch);
    const int64_t boxes =
        order_boxes(p, *planner_, live, place_matters(p, *planner_), shared.order);
    const std::size_t output_bytes =
        p.boxes * p.depth * rules_.shape.bin_count() * size_of(p.out_type);
    for (int64_t first = 0, count = 0; first < boxes; first += count) {
      const PoolRun run{.planner = *planner_,
                        .problem = p,
                        .scratch = scratch,
                        .plans = {shared.order + first, shared.taps, shared.streams},
                        .streams_output = output_bytes >= streaming_threshold};
      count =
          run.plans.place(*planner_, p, std::min(scratch.chunk(), boxes - first), scratch.taps());
      for (int of_class = 0; of_class < p.classes; ++of_class) {
        plan(call, run, count, of_class);
        const std::span jobs(shared.jobs, make_jobs(call, run, count, shared.jobs));
        if (Probe* probe = state_of(call.context).probe) report(*probe, run, jobs, count < boxes);
        run_jobs(call, run, jobs, of_class * rules_.class_depth);
      }
    }
    pool_too_large(call, p, {shared.order, shared.order + boxes});
  }

 private:
  // Returns false if taps are cheaper.
  bool pool_by_windows(const Call& call, const PoolProblem& p, int64_t live) const {
    if (!windows_ || live == 0 || !windows_->fits(p)) return false;
    Probe* const probe = state_of(call.context).probe;
    const Demand demand = windows_->demand(p, live);
    const double cycles = cycles_by_windows(rules_, demand, p.map_pixels(), probe);
    if (cycles >=
        choose_route(rules_, rules_.packed_width(p), demand, p.map_pixels(), probe).cycles)
      return false;
    if (probe != nullptr) probe->took("windows");
    windows_->run(call, p, live, cycles * static_cast<double>(std::min(p.batch, live)));
    return true;
  }

  void plan(const Call& call, const PoolRun& run, int64_t boxes, int of_class) const {
    constexpr double cycles_a_bin = 60;  // of one axis
    const int bins = planner_->stream_bins(axis_y) + planner_->stream_bins(axis_x);
    parallel_ranges(call, boxes, cycles_a_bin * bins * static_cast<double>(boxes),
                    [&](int64_t first, int64_t last) {
                      run.plans.make(*planner_, run.problem, of_class, first, last);
                    });
  }

  // Returns their number.
  std::size_t make_jobs(const Call& call, const PoolRun& run, int64_t boxes, Job* jobs) const {
    std::size_t count = 0;
    for (int64_t first = 0, last = 0; first < boxes; first = last) {
      const uint32_t image = run.plans.boxes[first].image;
      while (last < boxes && run.plans.boxes[last].image == image) ++last;
      Job& job = jobs[count++] = {.first = first, .last = last, .route = &zeros_};
      if (image == OrderedBox::no_image) {
        constexpr double zeros_a_cycle = 2;
        job.cycles =
            static_cast<double>((last - first) * run.problem.depth * rules_.shape.bin_count()) /
            zeros_a_cycle;
        continue;
      }
      const int width = run.scratch.packed_width();
      job.demand = run.plans.demand(*planner_, run.problem, first, last);
      const RouteChoice choice = choose_route(rules_, width, job.demand, run.problem.map_pixels(),
                                              state_of(call.context).probe);
      job.route =
          choice.packs ? &packed_route(width, call.threads / run.problem.batch) : &unpacked_;
      job.cycles = choice.cycles;
    }
    return count;
  }

  // Where each bin has its own channels, and its row's and column's taps, packing is most of the
  // work. Threads that shared a slab's boxes would each pack it all, so they get narrower slabs.
  const Route& packed_route(int width, int64_t threads_an_image) const {
    auto route = std::ranges::find(packed_, width, &Route::width);
    const bool packing_leads =
        rules_.shape.grouping == Grouping::per_bin && !rules_.shape.bins_apart;
    if (!packing_leads || threads_an_image < 2) return *route;
    const int narrowest = std::max(rules_.narrowest_packed, jit::vector_lanes(rules_.isa));
    // With more slabs than threads, a narrow last one does not leave a thread idle.
    while (route->width > narrowest && route->slabs <= threads_an_image) ++route;
    return *route;
  }

  static void run_jobs(const Call& call, const PoolRun& run, std::span<Job> jobs, int64_t first_d) {
    double cycles = 0;
    bool copies = false;
    for (const Job& job : jobs) {
      cycles += job.cycles;
      copies =
          copies || job.route->access == Access::packed || job.route->access == Access::compacted;
    }
    const int workers = useful_threads(run.scratch.workers(call.threads, copies), cycles);
    const auto memory_of = [&](int worker) {
      return run.scratch.of_worker(call.scratch, worker, copies);
    };
    for (int worker = 0; worker < workers; ++worker) *memory_of(worker).marked = -1;
    parallel_tasks(call.context, workers, share_out(jobs, workers), [&](int64_t task, int worker) {
      run_slab_task(run, task_of(jobs, task, first_d), memory_of(worker));
    });
  }

  // They come last in the order, and have been given zeros.
  void pool_too_large(const Call& call, const PoolProblem& p,
                      std::span<const OrderedBox> order) const {
    const auto first = std::ranges::partition_point(order, [](const OrderedBox& box) {
      return box.image != OrderedBox::no_image || box.place != OrderedBox::too_large;
    });
    Probe* const probe = state_of(call.context).probe;
    if (probe != nullptr && first != order.end()) probe->took("unplanned");
    parallel_tasks(call.context, call.threads, order.end() - first,
                   [&](int64_t i, int /*worker*/) { planner_->pool_unplanned(p, first[i].row); });
  }

  void report(Probe& probe, const PoolRun& run, std::span<const Job> jobs, bool in_chunks) const {
    if (in_chunks) probe.took("planned in chunks");
    if (run.streams_output) probe.took("streamed");
    if (run.scratch.staged_rows() < rules_.shape.bins[axis_y]) probe.took("staged by rows");
    for (const Job& job : jobs) {
      const Route& route = *job.route;
      if (route.access == Access::direct) probe.took("direct");
      if (route.access == Access::gathered) probe.took("gathered");
      if (route.access == Access::compacted) probe.took("compacted");
      if (route.access == Access::packed) probe.took("packed");
      if (route.access == Access::packed && route.width < rules_.widest_packed)
        probe.took("narrow slabs");
      if (route.slabs > 1) probe.took("many slabs");
    }
  }

  std::shared_ptr<const Planner> planner_;
  RouteRules rules_;
  Route unpacked_, zeros_;
  std::vector<Route> packed_;  // widest first
  std::optional<WindowRoute> windows_;
};

// Before the boxes are known, each is taken to be like a usual detector's.
Demand usual_box(const Planner& planner, const PoolProblem& p) {
  constexpr double share_of_a_side = 0.25, shared_pixels = 1;  // between a bin and the next
  constexpr double usual_taps = 3;  // of a bin on one axis, where rows and columns do not tell
  const PoolShape& shape = planner.shape;
  const bool has_plain_bins =
      !planner.varies() && !shape.bins_apart && shape.grouping != Grouping::per_cell;
  const auto extent_on = [&](int axis) {
    const double bins = shape.bins[axis], span = share_of_a_side * p.pixels[axis];
    if (!has_plain_bins) return Extent{usual_taps * bins, span};
    const auto most = static_cast<double>(planner.capacity(axis, p.pixels)) - bins;
    return Extent{std::min(most, span + shared_pixels * bins), span};
  };
  const Extent y = extent_on(axis_y), x = extent_on(axis_x);
  const double taps = y.taps * x.taps, rows = shape.bins[axis_y];
  const double steps_a_row = std::ceil(x.taps / shape.bins[axis_x] / jit::WindowSet::step);
  const double pixels = share_of_a_side * share_of_a_side * static_cast<double>(p.map_pixels());
  return {.boxes = 1,
          .taps = taps,
          .reach = has_plain_bins ? reach_of(shape, y, x, shape.bins[axis_x])
                                  : std::min(usual_taps * taps, pixels * shape.group_count()),
          .steps = rows * std::ceil(y.taps / rows / jit::band_rows) * steps_a_row,
          .step_rows = y.taps * steps_a_row};
}

}  // namespace

std::unique_ptr<Kernel> make_jit_pool(Isa isa, const PoolSignature& signature,
                                      std::shared_ptr<const Planner> planner,
                                      const PrimitiveDesc& desc) {
  return std::make_unique<JitPool>(isa, signature, std::move(planner), signature.problem(desc));
}

double estimate_pool(Isa isa, const Planner& planner, const PoolProblem& p) {
  constexpr double cycles_a_microsecond = 3000, reference_cycles_a_tap = 12;
  const auto images =
      static_cast<double>(std::clamp<int64_t>(p.batch, 1, std::max<int64_t>(p.boxes, 1)));
  const Demand demand = Demand().add(usual_box(planner, p), static_cast<double>(p.boxes) / images);
  if (isa == Isa::ref) {
    return 1 + images * demand.taps * static_cast<double>(p.depth) * reference_cycles_a_tap /
                   cycles_a_microsecond;
  }
  const RouteRules rules(isa, planner.shape, p);
  double cycles =
      choose_route(rules, rules.packed_width(p), demand, p.map_pixels(), nullptr).cycles;
  if (rules.window_lanes)
    cycles = std::min(cycles, cycles_by_windows(rules, demand, p.map_pixels(), nullptr));
  return 1 + images * p.classes * cycles / cycles_a_microsecond;
}

}  // namespace roikit
