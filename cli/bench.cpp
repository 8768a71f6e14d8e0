// roikit bench
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/fail.hpp"
#include "cli/commands.hpp"
#include "cli/read_files.hpp"
#include "cli/write_files.hpp"
#include "nodes/registry.hpp"
#include "perf/cases/graph_trial.hpp"
#include "perf/cases/synthetic.hpp"
#include "perf/cases/text.hpp"
#include "perf/regressions.hpp"
#include "perf/report.hpp"
#include "perf/sweep.hpp"
#include "src/files/json.hpp"

namespace roikit::cli {
namespace {

namespace fs = std::filesystem;

// It draws only on a terminal, and leaves nothing behind.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() {
    if (visible_) std::fputs("\r\033[K", stderr);
  }

  void show(double share, const std::string& what) const {
    constexpr int width = 24;
    if (visible_) {
      fmt::print(stderr, "\r\033[K[{:<{}}] {:3.0f}% {:.44}",
                 std::string(static_cast<std::size_t>(share * width), '#'), width, 100 * share,
                 what);
    }
  }

 private:
  bool visible_ = isatty(STDERR_FILENO) != 0;
};

Shape parse_shape(const std::string& text) {
  std::vector<std::int64_t> sizes;
  for (const char *at = text.data(), *end = at + text.size(); at <= end; ++at) {
    const auto [next, error] = std::from_chars(at, end, sizes.emplace_back());
    at = next;
    if (error != std::errc() || (at != end && *at != 'x' && *at != 'X' && *at != ','))
      fail("--shape is \"{}\"; must be like 1x256x200x304", text);
  }
  return within("--shape", [&] { return Shape(sizes); });
}

// A value is JSON, or numbers with commas, or else a word.
Attributes parse_attributes(const std::vector<std::string>& given) {
  files::Json object = files::Json::object();
  for (const std::string& one : given) {
    const std::size_t equals = one.find('=');
    if (equals == std::string::npos) fail("--attr is \"{}\"; must be NAME=VALUE", one);
    const std::string key = one.substr(0, equals), value = one.substr(equals + 1),
                      list = "[" + value + "]";
    if (object.contains(key)) fail("--attr {} is repeated; each may appear once", key);
    object[key] = files::Json::accept(value)  ? files::parse_json(value)
                  : files::Json::accept(list) ? files::parse_json(list)
                                              : files::Json(value);
  }
  return within("--attr", [&] { return files::as_attributes(object); });
}

// A word that is no file is taken for an operator's name. It gives a recipe for each shape.
std::vector<cases::Recipe> recipes_of(const Request& request) {
  const BenchRequest& own = request.bench;
  const std::string first = request.paths.front().string();
  const bool has_flags = !own.shapes.empty() || !own.boxes.empty() || !own.dialect.empty() ||
                         own.rois || own.classes || !own.attributes.empty();
  const bool is_operator = std::ranges::any_of(
      registry(), [&](const OperatorSchema& schema) { return schema.is_called(first); });
  if (!fs::exists(first) && first.find_first_of("/.") == std::string::npos) {
    within(fmt::format("there is no file or folder {}", first), [&] { find_operator(first); });
  }
  if (!has_flags && (!is_operator || fs::exists(first))) return {};
  if (request.paths.size() > 1 || (!is_operator && fs::exists(first)))
    fail(
        "--shape, --rois, --boxes, --classes, --dialect and --attr go with one operator's name, "
        "and no "
        "file");
  const cases::Recipe usual{.op = first,
                            .dialect = own.dialect,
                            .attributes = parse_attributes(own.attributes),
                            .boxes = own.rois,
                            .classes = own.classes,
                            .own_boxes = own.boxes};
  std::vector<cases::Recipe> recipes(std::max<std::size_t>(own.shapes.size(), 1), usual);
  for (std::size_t i = 0; i < own.shapes.size(); ++i) recipes[i].shape = parse_shape(own.shapes[i]);
  return recipes;
}

std::vector<int> thread_counts(const std::vector<int>& wanted) {
  std::vector<int> counts;
  for (const int threads : wanted.empty() ? std::vector{1, Context().threads()} : wanted) {
    const int given = Context::with_threads(threads).threads();
    if (std::find(counts.begin(), counts.end(), given) == counts.end()) counts.push_back(given);
  }
  return counts;
}

// A workload's own files are known once it has been read, which is still before the long work.
void check_report(const BenchRequest& request) {
  if (!request.html.empty()) check_targets({request.html});
}

// Each makes one table.
using Job = std::function<perf::Table(const perf::Settings&)>;

void add_job_of_file(std::vector<Job>& jobs, const fs::path& path, const BenchRequest& request) {
  const bool is_graph = cases::is_graph_file(path);
  jobs.emplace_back([&request, path, is_graph](const perf::Settings& settings) {
    if (is_graph) {
      const Graph graph = cases::load_graph(path);
      check_report(request);
      return perf::sweep_graph(graph, cases::as_utf8(path.stem().string()), settings);
    }
    const cases::Case workload = cases::read_case(path);
    check_report(request);
    return perf::sweep(workload, settings);
  });
}

std::vector<Job> jobs_of(const Request& request) {
  std::vector<Job> jobs;
  for (const cases::Recipe& recipe : recipes_of(request)) {
    jobs.emplace_back([&request, recipe](const perf::Settings& settings) {
      const cases::Case workload = cases::make_workload(recipe);
      check_report(request.bench);
      return perf::sweep(workload, settings);
    });
  }
  if (!jobs.empty()) return jobs;
  const std::vector<fs::path> paths = cases::find_cases(request.paths);
  if (paths.empty()) fail("{}: there is no .json workload in it", request.paths.front().string());
  for (const fs::path& path : paths) remember_read(path);
  check_report(request.bench);
  for (const fs::path& path : paths) add_job_of_file(jobs, path, request.bench);
  return jobs;
}

std::vector<perf::Table> measure_all(const Request& request) {
  const BenchRequest& own = request.bench;
  const std::vector<Job> jobs = jobs_of(request);
  perf::Settings settings{.options = request.options,
                          .layouts = own.layouts,
                          .threads = thread_counts(own.threads),
                          .from = own.from,
                          .cold = own.cold,
                          .timed_graphs = request.timed};
  std::vector<perf::Table> tables;
  for (const Job& job : jobs) {
    {
      const ProgressBar bar;
      settings.progress = [&](double share, const std::string& what) {
        bar.show((static_cast<double>(tables.size()) + share) / static_cast<double>(jobs.size()),
                 what);
      };
      tables.push_back(job(settings));
    }
    if (request.json || own.csv) continue;
    if (tables.size() > 1) fmt::print("\n");
    perf::print_table(tables.back());
  }
  return tables;
}

}  // namespace

int bench(const Request& request) {
  const BenchRequest& own = request.bench;
  if (!own.model.empty())
    fail(
        "--model needs the roikit command that the Python package brings: pip install "
        "'.[onnxruntime]'");
  if (request.paths.empty())
    fail("bench needs workloads, graphs, folders of them, or an operator's name");
  if (own.from == Layout::rgba) fail("--from is rgba; must be ncsp, nspc, nChw8c or nChw16c");
  if (!own.html.empty()) check_extension("--html", own.html, ".html");
  const auto saved =
      own.compare.empty() ? std::nullopt : std::optional(perf::SavedRun(own.compare));
  std::vector<perf::Table> tables;
  try {
    tables = measure_all(request);
  } catch (const perf::WrongAnswer& error) {
    fmt::print(stderr, "roikit: a wrong answer is not timed: {}\n", error.what());
    return check_failed;
  }
  if (request.json) fmt::print("{}\n", perf::as_json(tables).dump(2));
  if (own.csv) perf::print_csv(tables);
  if (!own.html.empty())
    write_files({own.html}, [&](std::size_t, std::ostream& out) { out << perf::as_html(tables); });
  return saved && saved->has_regressions(tables, request.json || own.csv ? stderr : stdout)
             ? check_failed
             : success;
}

}  // namespace roikit::cli
