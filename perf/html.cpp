// The perf tool's report as one HTML page.
#include <fmt/format.h>

#include <algorithm>

#include "perf/advice.hpp"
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
:root { color-scheme: light dark; --call: #2f7ed8; --reorder: #f0a030; --line: #8884; --advised: #3a53; }
body { font: 14px system-ui, sans-serif; margin: 2em auto; padding: 0 1em; max-width: 1160px; }
h2 { margin: 1.8em 0 0.2em; overflow-wrap: anywhere; }
h2 + p { margin-top: 0; opacity: 0.7; overflow-wrap: anywhere; }
section { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 6px; text-align: right; }
th { vertical-align: bottom; font-size: 12px; }
tbody + tbody th { padding-top: 1.2em; }
tr.advised { background: var(--advised); font-weight: bold; }
th:nth-child(-n+4), td:nth-child(-n+4) { text-align: left; }
th, tr.last td { border-bottom: 1px solid var(--line); }
th:last-child, td:last-child { width: 30%; min-width: 10em; }
svg { display: block; width: 100%; height: 14px; }
.key { display: inline-block; width: 1em; height: 1em; margin: 0 0.3em 0 1em; vertical-align: -2px; }
</style></head><body><h1>roikit bench</h1>
)";

constexpr std::string_view legend = R"x(<p>Shorter is faster:
<span class="key" style="background: var(--call)"></span>the call
<span class="key" style="background: var(--reorder)"></span>reorders from your layout and back
<span class="key" style="background: currentColor; width: 2px"></span>the memory floor
<span class="key" style="background: var(--advised)"></span>the advised row</p>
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

// The rows of one precision on one device, with a scale of their own.
std::string block(const Table& table, std::span<const Row> rows, const Row* advised) {
  double longest = 1e-9;
  for (const Row& row : rows)
    longest = std::max({longest, row.timing.best_ms + row.reorder_ms, row.floor_ms});
  std::string html = fmt::format("<tbody><tr><th>{}</th><th>0 to {:.3g} ms</th></tr>\n",
                                 fmt::join(headings(table), "</th><th>"), longest);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const bool ends_its_threads = i + 1 == rows.size() || rows[i].threads != rows[i + 1].threads;
    html += fmt::format(R"(<tr class="{} {}">)", ends_its_threads ? "last" : "",
                        &rows[i] == advised ? "advised" : "");
    for (const std::string& cell : cells(rows[i])) html += "<td>" + xml_text(cell) + "</td>";
    html += "<td>" + bar(rows[i], longest) + "</td></tr>\n";
  }
  return html + "</tbody>\n";
}

std::string section(const Table& table) {
  const Advice advice = advise(table);
  std::string html =
      fmt::format("<h2>{}</h2>\n<p>{}</p>\n<p><b>{}</b></p>\n<section><table>\n",
                  xml_text(title(table)), xml_text(subtitle(table)), xml_text(advice.line));
  for (auto first = table.begin(); first != table.end();) {
    // A graph's steps are parts of one whole, so they share its scale.
    const auto end = std::find_if(first, table.end(), [&](const Row& row) {
      return !row.is_of_graph() &&
             (row.desc.precision != first->desc.precision || row.desc.device != first->desc.device);
    });
    html += block(table, {first, end}, advice.row);
    first = end;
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
