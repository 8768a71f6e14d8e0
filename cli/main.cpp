// Reads the command line.
#include <fmt/core.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <CLI/CLI.hpp>

#include "base/fail.hpp"
#include "base/names.hpp"
#include "base/types.hpp"
#include "cli/commands.hpp"
#include "cli/read_files.hpp"
#include "src/files/npy.hpp"

namespace roikit::cli {
namespace {

// Most users know the two plain layouts by other names.
template <class Enum>
Enum parse_flag(const std::string& flag, const std::string& text) {
  if constexpr (std::is_same_v<Enum, Layout>) {
    if (CLI::ignore_case(text) == "nchw") return Layout::ncsp;
    if (CLI::ignore_case(text) == "nhwc") return Layout::nspc;
  }
  return within(flag, [&] { return parse<Enum>(text); });
}

template <class Enum, class Target>
void add_choice(CLI::App& command, const std::string& flag, Target& target,
                const std::string& values, const std::string& help) {
  command
      .add_option_function<std::string>(
          flag, [&target, flag](const std::string& text) { target = parse_flag<Enum>(flag, text); },
          help)
      ->type_name(values);
}

CLI::App& add_command(CLI::App& app, Request& request, const std::string& name,
                      const std::string& help) {
  CLI::App& command = *app.add_subcommand(name, help);
  Options& options = request.options;
  const std::string layouts = "ncsp|nspc|nChw8c|nChw16c|rgba";
  if (name == "bench") {
    const auto add_layouts = [&request](const std::vector<std::string>& names) {
      for (const std::string& one : names)
        request.bench.layouts.push_back(parse_flag<Layout>("--layout", one));
    };
    command
        .add_option_function<std::vector<std::string>>(
            "--layout", add_layouts,
            "Layouts of feature maps, in and out; ncsp is also nchw, and nspc nhwc")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name(layouts + ",...");
  } else {
    add_choice<Layout>(command, "--layout", options.layout, layouts,
                       "Layout of feature maps, in and out; ncsp is also nchw, and nspc nhwc");
  }
  add_choice<Layout>(command, "--out-layout", options.out_layout, layouts,
                     "Layout of the output, if it differs");
  add_choice<DataType>(command, "--precision", options.precision, "f32|bf16|f16",
                       "Precision of feature maps");
  add_choice<DataType>(command, "--out-precision", options.out_precision, "f32",
                       "Precision of the output, if it differs");
  add_choice<Device>(command, "--device", options.device, "cpu|cuda|opencl", "Device to run on");
  add_choice<Isa>(command, "--isa", options.max_isa, "ref|avx2|avx512",
                  "Widest instruction set to use");
  if (name != "bench")
    command.add_option("--threads", request.threads, "CPU threads; all by default")
        ->check(CLI::Range(1, 4096));
  return command;
}

constexpr const char* bench_footer = R"(Example:
  roikit bench RoiAlign --shape 1x256x100x152 --boxes rois.npy --attr spatial_scale=0.125 \
      --layout nchw,nhwc --precision f32 --threads 1

Columns:
  layout, out    Of the feature maps, in and out
  best, median   The time of one whole call
  spread         The range of the middle half of the runs, over the median
  GB/s           The bytes that the answer depends on, and its own, over the best time
  floor          The time just to move those bytes; `x floor` is the best time over that
  +ms from       What reordering from your layout, and back, would add

The last line names the row to use, and the Options that give it.)";

CLI::App& add_bench(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "bench", "Time every descriptor beside the memory floor");
  BenchRequest& own = request.bench;
  command.footer(bench_footer);
  command
      .add_option("workloads", request.paths,
                  "Workloads, graphs, folders of them, or an operator's name")
      ->type_name("PATH");
  command.add_option("--threads", own.threads, "CPU thread counts; one and all by default")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::Range(1, 4096))
      ->type_name("N,...");
  add_choice<Layout>(command, "--from", own.from, "ncsp|nspc|nChw8c|nChw16c",
                     "The layout that your data is in; ncsp by default");
  command.add_flag("--cold", own.cold, "Empty the caches before each call");
  command.add_flag("--json", request.json, "Print the rows as JSON");
  command.add_flag("--csv", own.csv, "Print the rows as CSV")->excludes("--json");
  command.add_option("--html", own.html, "Also write a report with charts")->type_name("FILE.html");
  command.add_option("--compare", own.compare, "Fail on regressions from a run saved with --json")
      ->type_name("FILE");
  command.add_option("--model,--onnx", own.model, "Time the head of an ONNX or OpenVINO IR model")
      ->type_name("MODEL");
  command.add_option("--input", request.inputs, "With a model: a sample to run it on")
      ->allow_extra_args(false)
      ->needs("--model")
      ->type_name("NAME=FILE.npy");
  const char* group = "With an operator's name";
  command.add_option("--shape", own.shapes, "Of the feature map. Repeat it to time several")
      ->allow_extra_args(false)
      ->type_name("NxCxHxW")
      ->group(group);
  command.add_option("--rois", own.rois, "The number of boxes")
      ->check(CLI::Range(0, 100'000'000))
      ->group(group);
  command
      .add_option("--boxes", own.boxes, "Your own boxes: rows that may start with an image's index")
      ->type_name("FILE.npy")
      ->excludes("--rois")
      ->group(group);
  command.add_option("--classes", own.classes, "The number of classes")
      ->check(CLI::Range(1, 1'000'000))
      ->group(group);
  command.add_option("--dialect", own.dialect, "The engine whose attributes and inputs it has")
      ->group(group);
  command.add_option("--attr", own.attributes, "An attribute, such as output_size=[7,7]")
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE")
      ->group(group);
  return command;
}

void check_options(const Options& options) {
  if (options.precision && !is_real(*options.precision)) {
    fail("--precision is {}; must be f32, bf16, f16 or f64", name(*options.precision));
  }
  if (options.device.value_or(Device::cpu) == Device::cpu) return;
  for (const DeviceInfo& device : system_info().devices) {
    if (device.device == options.device && !device.usable) {
      fail("--device is {}, which cannot be used: {}", name(device.device), device.about);
    }
  }
}

// The most threads that the command may use; 0 for all.
int thread_limit(const Request& request) {
  const std::vector<int>& counts = request.bench.threads;
  return counts.empty() ? request.threads : *std::max_element(counts.begin(), counts.end());
}

// The limit also binds the work around a command's calls, such as reorders and a graph's constants.
int on_threads(int limit, const std::function<int()>& command) {
  if (limit == 0) return command();
  const int threads = std::min(limit, Context().threads());
  const tbb::global_control control(tbb::global_control::max_allowed_parallelism, threads);
  return tbb::task_arena(threads).execute(command);
}

// Buffered text may fail only now, as on a full disk.
void finish_output() {
  if (std::fflush(stdout) != 0)
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  if (std::ferror(stdout) != 0) fail("cannot write to standard output");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Fast RoI pooling and detection operators, with each engine's exact answer.",
               "roikit");
  app.require_subcommand(1);
  app.set_version_flag("--version", ROIKIT_VERSION);
  Request request;
  app.add_subcommand("info", "Show CPU features, devices, threads, operators and dialects");
  CLI::App& run_command =
      add_command(app, request, "run", "Run one case or graph, and write its outputs");
  run_command.add_option("case", request.paths, "A case or graph file")
      ->required()
      ->expected(1)
      ->type_name("CASE.json");
  run_command.add_option("--out", request.out, "Folder for 0.npy, 1.npy, ...")
      ->required()
      ->type_name("DIR");
  CLI::App& check_command =
      add_command(app, request, "check", "Run cases through every descriptor");
  check_command.add_option("paths", request.paths, "Case files, or folders of them")
      ->required()
      ->type_name("PATH");
  CLI::App& bench_command = add_bench(app, request);
  CLI::App& explain_command = add_command(
      app, request, "explain", "Show the descriptors and reorders that a graph compiles to");
  explain_command.add_option("graph", request.paths, "A graph file")
      ->required()
      ->expected(1)
      ->type_name("GRAPH.json");
  explain_command.add_flag("--graphviz", request.graphviz, "Print it in the DOT language");
  for (CLI::App* command : {&run_command, &bench_command, &explain_command}) {
    command->add_flag("--timed", request.timed, "Compile a graph by timing, in place of estimates");
  }
  run_command.add_option("--input", request.inputs, "A file for one of a graph's inputs")
      ->allow_extra_args(false)
      ->type_name("NAME=FILE.npy");
  CLI::App& draw_command =
      *app.add_subcommand("draw", "Draw boxes, masks and keypoints as an SVG file");
  draw_command
      .add_option("boxes", request.paths, "Rows of boxes, or a folder of SelectDetections' outputs")
      ->required()
      ->expected(1)
      ->type_name("PATH");
  draw_command.add_option("--out", request.out, "The file to write")
      ->required()
      ->type_name("FILE.svg");
  draw_command.add_option("--picture", request.picture, "A picture to draw over")
      ->type_name("FILE");
  draw_command.add_option("--labels", request.labels, "The classes' names, one a line")
      ->type_name("FILE");
  draw_command
      .add_option("--frame", request.frame, "Width and height of the picture in the boxes' units")
      ->expected(2)
      ->check(CLI::Range(1e-6, 1e9));
  draw_command
      .add_option("--columns", request.columns,
                  "What a row holds, in order: box, angle, score, class, image or skip")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("NAME,...");
  draw_command.add_option("--masks", request.masks, "A mask [H, W] for each row of boxes")
      ->type_name("FILE.npy");
  draw_command
      .add_option("--keypoints", request.keypoints, "Points [K, 2 or 3] for each row of boxes")
      ->type_name("FILE.npy");
  draw_command.add_flag("--rotated", request.rotated, "SelectDetections gave oriented boxes");
  draw_command.add_option("--index", request.index, "Which image of a batch")
      ->check(CLI::NonNegativeNumber);
  if (argc > 1 && argv[1] == std::string_view("convert"))
    fail(
        "convert comes with the Python package: run `pip install 'roikit[onnxruntime]'`, or "
        "`roikit[openvino]`, and then `python -m roikit convert`");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? success : refused;
  }
  check_options(request.options);
  files::watch_opened_files(remember_read);
  return on_threads(thread_limit(request), [&] {
    if (run_command) return run(request);
    if (explain_command) return explain(request);
    if (draw_command) return draw(request);
    if (check_command) return check(request);
    return bench_command ? bench(request) : info();
  });
}

}  // namespace
}  // namespace roikit::cli

int main(int argc, char** argv) {
  try {
    const int status = roikit::cli::dispatch(argc, argv);
    roikit::cli::finish_output();
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("roikit: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "roikit: %s\n", error.what());
  }
  return roikit::cli::refused;
}
