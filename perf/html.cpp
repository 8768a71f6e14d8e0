// The perf tool's report as one HTML page.
#include <fmt/format.h>

#include <algorithm>

#include "perf/cases/text.hpp"
#include "perf/report.hpp"
#include "roikit/system.hpp"

namespace roikit::perf {
namespace {

using cases::xml_text;

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>roikit bench</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { color-scheme: light dark; --call: #2f7ed8; --reorder: #f0a030; --line: #8884; }
body { font: 14px system-ui, sans-serif; margin: 2em auto; padding: 0 1em; max-width: 90em; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; }
th:nth-child(-n+4), td:nth-child(-n+4) { text-align: left; }
th, tr.last td { border-bottom: 1px solid var(--line); }
td:last-child { width: 35%; min-width: 12em; }
svg { display: block; width: 100%; height: 14px; }
.key { display: inline-block; width: 1em; height: 1em; margin: 0 0.3em 0 1em; vertical-align: -2px; }
</style></head><body><h1>roikit bench</h1>
)";

constexpr std::string_view legend = R"x(<p>Shorter is faster:
<span class="key" style="background: var(--call)"></span>the call
<span class="key" style="background: var(--reorder)"></span>reorders from your layout and back
<span class="key" style="background: currentColor; width: 2px"></span>the memory floor</p>
)x";

std::string bar(const Row& row, double longest) {
  const auto percent = [&](double ms) { return 100 * ms / longest; };
  std::string svg = fmt::format(
      R"x(<svg role="img" aria-label="{:.3g} ms"><rect width="{:.2f}%" height="14" fill="var(--call)"/>)x",
      row.timing.best_ms, percent(row.timing.best_ms));
  svg += fmt::format(R"x(<rect x="{:.2f}%" width="{:.2f}%" height="14" fill="var(--reorder)"/>)x",
                     percent(row.timing.best_ms), percent(row.reorder_ms));
  if (row.floor_ms > 0)
    svg += fmt::format(R"(<rect x="{:.2f}%" width="2" height="14" fill="currentColor"/>)",
                       percent(row.floor_ms));
  return svg + "</svg>";
}

std::string section(const Table& table) {
  double longest = 1e-9;
  for (const Row& row : table)
    longest = std::max({longest, row.timing.best_ms + row.reorder_ms, row.floor_ms});
  std::string html = fmt::format(
      "<h2>{}{}</h2>\n<p><b>{}</b></p>\n<section><table>\n<tr><th>{}</th><th>0 to {:.3g} "
      "ms</th></tr>\n",
      xml_text(table.front().workload), table.front().cold ? ", from cold caches" : "",
      xml_text(advice(table)), fmt::join(headings(table), "</th><th>"), longest);
  const auto group = [](const Row& row) {
    return std::tuple(row.desc.precision, row.desc.device, row.threads);
  };
  for (std::size_t i = 0; i < table.size(); ++i) {
    const bool last = i + 1 == table.size() || group(table[i]) != group(table[i + 1]);
    html += last ? R"(<tr class="last">)" : "<tr>";
    for (const std::string& cell : cells(table[i])) html += "<td>" + xml_text(cell) + "</td>";
    html += "<td>" + bar(table[i], longest) + "</td></tr>\n";
  }
  return html + "</table></section>\n";
}

}  // namespace

std::string as_html(const std::vector<Table>& tables) {
  const SystemInfo system = system_info();
  std::vector<std::string> devices;
  for (const DeviceInfo& device : system.devices) {
    if (device.usable && device.device != Device::opencl)
      devices.push_back(xml_text(cases::as_utf8(device.about)));
  }
  std::string html =
      fmt::format("{}<p>roikit {} on {}. Each answer was verified before it was timed.</p>\n{}",
                  head, system.version, fmt::join(devices, " and "), legend);
  for (const Table& table : tables) html += section(table);
  return html + "</body></html>\n";
}

}  // namespace roikit::perf
